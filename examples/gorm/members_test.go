package main

import (
	"context"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"gorm.io/gorm"

	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/stinttest"
	"github.com/stintq/stint/worker"
)

var errLate = errors.New("a later step failed")

func TestARolledBackSignUpLeavesNoJob(t *testing.T) {
	t.Parallel()
	pool, db := newDatabase(t)

	err := db.Transaction(func(tx *gorm.DB) error {
		if err := signUp(t.Context(), tx, &Member{}); err != nil {
			return err
		}
		stinttest.AssertEnqueued(t, jobs.GORM(tx), bonuses, Bonus{MemberID: 1, Points: 100})
		return errLate
	})
	if !errors.Is(err, errLate) {
		t.Fatal(err)
	}
	stinttest.AssertEnqueued(t, pool, bonuses)
}

func TestAJobGoesWhereTheHandlesStatementsGo(t *testing.T) {
	t.Parallel()
	pool, db := newDatabase(t)
	enqueue := func(tx *gorm.DB, points int) error {
		_, err := bonuses.Enqueue(t.Context(), jobs.GORM(tx), Bonus{Points: points})
		return err
	}
	for name, session := range map[string]*gorm.DB{
		"plain": db, "prepared": db.Session(&gorm.Session{PrepareStmt: true}), "chained": db.Model(&Member{}),
	} {
		tx := session.Begin()
		if err := errors.Join(enqueue(tx, 1), tx.Rollback().Error); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for name, tx := range map[string]*gorm.DB{
		"never begun": db.WithContext(cancelled).Begin(), "dry run": db.Session(&gorm.Session{DryRun: true}), "nil": nil,
	} {
		if enqueue(tx, 2) == nil {
			t.Errorf("%s: got no error", name)
		}
	}
	if err := enqueue(db, 3); err != nil {
		t.Fatal(err)
	}
	stinttest.AssertEnqueued(t, pool, bonuses, Bonus{Points: 3})
}

func TestAFailingHandlersWritesRollBack(t *testing.T) {
	t.Parallel()
	pool, db := newDatabase(t)
	if err := signUp(t.Context(), db, &Member{}); err != nil {
		t.Fatal(err)
	}

	failing := transactional(bonuses, db, func(ctx context.Context, tx *gorm.DB, job *worker.Job[Bonus]) error {
		if err := awardBonus(ctx, tx, job); err != nil {
			return err
		}
		assertAwarded(t, tx, 1, 100)
		return errLate
	})
	if got := stinttest.Run(t, pool, failing, Bonus{MemberID: 1, Points: 100}); got.Kind != worker.EventRetried || !errors.Is(got.Err, errLate) {
		t.Fatalf("got %+v", got)
	}
	assertAwarded(t, db, 0, 0)
}

func TestTheProgramAwardsOneBonus(t *testing.T) {
	t.Parallel()
	pool, db := newDatabase(t)

	if err := run(t.Context(), pool.Config().ConnString()); err != nil {
		t.Fatal(err)
	}
	assertAwarded(t, db, 1, 100)
	stinttest.AssertEnqueued(t, pool, bonuses)
}

func newDatabase(t *testing.T) (*pgxpool.Pool, *gorm.DB) {
	t.Helper()
	pool := stinttest.Database(t)
	db, err := open(t.Context(), pool)
	if err != nil {
		t.Fatal(err)
	}
	return pool, db
}

func assertAwarded(t *testing.T, db *gorm.DB, wantAwards, wantPoints int) {
	t.Helper()
	var awards []Award
	var member Member
	if err := errors.Join(db.Find(&awards).Error, db.First(&member).Error); err != nil {
		t.Error(err)
	}
	if len(awards) != wantAwards || member.Points != wantPoints {
		t.Errorf("got %d awards and %d points, want %d and %d", len(awards), member.Points, wantAwards, wantPoints)
	}
}
