package demo

import "context"

// An Audit compares the ledger with the orders. It reads none of stint's own tables.
type Audit struct {
	Passed bool `json:"passed"`
	Orders int  `json:"orders"`
	// PaidOnce, PaidTwice (or more often) and Lost add up to Orders.
	PaidOnce  int `json:"paid_once"`
	PaidTwice int `json:"paid_twice"`
	Lost      int `json:"lost"`
	// PaidWithoutOrder counts the orders that were paid though their transaction rolled back.
	PaidWithoutOrder int `json:"paid_without_order"`
	// Booked and Undone count the bookings that took each step once and in order, to a ticket or back again.
	Booked int `json:"booked"`
	Undone int `json:"undone"`
	// JobsPerSecond is from the first payment to the last, so it includes the rescue and the replay.
	JobsPerSecond int `json:"jobs_per_second"`
}

const auditSQL = `
SELECT count(o.id),
       count(o.id) FILTER (WHERE l.times = 1),
       count(o.id) FILTER (WHERE l.times > 1),
       count(*) FILTER (WHERE l.times IS NULL),
       count(*) FILTER (WHERE o.id IS NULL),
       (SELECT coalesce(count(*) / nullif(extract(epoch FROM max(paid_at) - min(paid_at)), 0), 0)::bigint FROM ledger)
FROM orders AS o
FULL JOIN (SELECT order_id, count(*) AS times FROM ledger GROUP BY 1) AS l ON l.order_id = o.id`

const bookingAuditSQL = `
SELECT count(*) FILTER (WHERE entries = '{reserve,charge,ticket}'), count(*) FILTER (WHERE entries = '{reserve,charge,refund,release}')
FROM (SELECT array_agg(entry ORDER BY n) AS entries FROM booking_log GROUP BY booking) AS b`

func (d *Demo) audit(ctx context.Context) (a Audit, err error) {
	d.story.step("Audit the ledger, which has no unique key to hide a double payment")
	err = d.pool.QueryRow(ctx, auditSQL).Scan(&a.Orders, &a.PaidOnce, &a.PaidTwice, &a.Lost, &a.PaidWithoutOrder, &a.JobsPerSecond)
	if err == nil {
		err = d.pool.QueryRow(ctx, bookingAuditSQL).Scan(&a.Booked, &a.Undone)
	}
	if err != nil {
		return Audit{}, err
	}
	a.Passed = a.Orders == d.config.Payments && a.PaidOnce == a.Orders && a.PaidWithoutOrder == 0 && a.Booked+a.Undone == bookingCount

	d.story.say("orders                 %9d", a.Orders)
	d.story.say("paid once              %9d", a.PaidOnce)
	d.story.say("paid twice             %9d", a.PaidTwice)
	d.story.say("lost                   %9d", a.Lost)
	d.story.say("paid after a rollback  %9d", a.PaidWithoutOrder)
	d.story.say("jobs a second          %9d  (the rescue and the replay included)", a.JobsPerSecond)
	d.story.say("bookings ticketed      %9d", a.Booked)
	d.story.say("bookings undone        %9d  (refunded once, then released once)", a.Undone)
	d.story.say("bookings astray        %9d", bookingCount-a.Booked-a.Undone)
	d.story.verdict(a.Passed)
	return a, nil
}
