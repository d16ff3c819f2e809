package main

import (
	"context"
	"io"

	"github.com/stintq/stint/outbound"
)

// client sends a request once. Its errors tell the worker whether the request did nothing, can
// never succeed, or may have moved money, so the handlers return them as they are.
var client outbound.Client

// provider is a client of the payment provider's API.
type provider struct{ url string }

func (p provider) charge(ctx context.Context, key string, c Charge) (chargeID string, err error) {
	reply, err := client.Post(ctx, p.url+"/charges", key, c)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	id, err := io.ReadAll(reply.Body)
	return string(id), err
}

func (p provider) payOut(ctx context.Context, payout Payout) error {
	reply, err := client.Post(ctx, p.url+"/payouts", "", payout)
	if err != nil {
		return err
	}
	_ = reply.Body.Close() // The status has said that the money left.
	return nil
}
