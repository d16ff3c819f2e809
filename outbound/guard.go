package outbound

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"
)

// A network resolves names and opens connections.
type network struct {
	lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dial   func(ctx context.Context, network, address string) (net.Conn, error)
}

func (n network) orSystem() network {
	if n.lookup == nil {
		return network{net.DefaultResolver.LookupNetIP, dial}
	}
	return n
}

// plainKey marks the context of a request that has no TLS.
type plainKey struct{}

// A guard dials the very addresses that it has checked, so a name cannot be made to resolve anew in between.
type guard struct {
	network
	allow []netip.Prefix
}

type addressError struct {
	address netip.Addr
	plain   bool
}

func (e *addressError) Error() string {
	if e.plain {
		return fmt.Sprintf("the endpoint's URL must be https, since %v is not among the addresses allowed", e.address)
	}
	return fmt.Sprintf("the endpoint's address, %v, is not public, and is not among those allowed", e.address)
}

func (g *guard) dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	addresses, err := g.lookup(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	plain := ctx.Value(plainKey{}) == true
	for i, found := range addresses {
		addresses[i] = found.Unmap()
		if !within(g.allow, addresses[i]) && (plain || !isPublic(addresses[i])) {
			return nil, &addressError{addresses[i], plain}
		}
	}
	err = errors.New("the endpoint's name has no address")
	for _, checked := range addresses {
		// One address that does not answer leaves time for the others.
		try, cancel := context.WithTimeout(ctx, max(connectTimeout/time.Duration(len(addresses)), 2*time.Second))
		conn, err = g.network.dial(try, network, net.JoinHostPort(checked.String(), port))
		if cancel(); err == nil {
			break
		}
	}
	return conn, err
}

var (
	// special are the ranges that IANA's special-purpose registries mark as not globally reachable, beyond those
	// that netip knows, and the IPv6 ranges that lead to an IPv4 address within them.
	special = prefixes("0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "198.18.0.0/15",
		"198.51.100.0/24", "203.0.113.0/24", "240.0.0.0/4", "168.63.129.16/32", // the last is a cloud host's own
		"2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20")
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
)

func isPublic(address netip.Addr) bool {
	if nat64.Contains(address) {
		return isPublic(netip.AddrFrom4([4]byte(address.AsSlice()[12:])))
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() && !within(special, address) && (address.Is4() || globalIPv6.Contains(address))
}

func within(ranges []netip.Prefix, address netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(address) })
}

func prefixes(texts ...string) (all []netip.Prefix) {
	for _, text := range texts {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}
