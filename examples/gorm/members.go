package main

import (
	"context"

	"gorm.io/gorm"

	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

// A Member has a balance of points.
type Member struct {
	ID     int64
	Email  string
	Points int
}

// An Award records why a member got points.
type Award struct {
	ID       int64
	MemberID int64
	Points   int
	Reason   string
}

// A Bonus is the job that gives a new member their first points.
type Bonus struct {
	MemberID int64 `json:"member_id"`
	Points   int   `json:"points"`
}

var bonuses = jobs.NewQueue[Bonus]("bonuses")

// signUp commits the member and their bonus's job together.
func signUp(ctx context.Context, db *gorm.DB, member *Member) error {
	return db.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
		if err := tx.Create(member).Error; err != nil {
			return err
		}
		_, err := bonuses.Enqueue(ctx, jobs.GORM(tx), Bonus{MemberID: member.ID, Points: 100})
		return err
	})
}

// awardBonus needs no guard against a repeat, since its writes commit once.
func awardBonus(_ context.Context, tx *gorm.DB, job *worker.Job[Bonus]) error {
	b := job.Payload
	if err := tx.Create(&Award{MemberID: b.MemberID, Points: b.Points, Reason: "welcome"}).Error; err != nil {
		return err
	}
	return tx.Model(&Member{ID: b.MemberID}).Update("points", gorm.Expr("points + ?", b.Points)).Error
}
