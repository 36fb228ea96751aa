package keys

import (
	"context"
	"slices"
	"time"

	"guard/internal/pid"
	"guard/internal/rules"
)

// An alert is decided in the transaction that changes a key's health, and stays in the record until its command has succeeded.
// One call at a time is the sender, so racing runs and hosts send each alert once, and in order.

// NextAlert takes the alert that the caller has just sent, if any, off the key. It makes the caller the sender of the next, for
// as long as that may take. It returns nil if there is none, or if another call is sending.
func (k Keys) NextAlert(ctx context.Context, request Request, sent *rules.Alert, mayTake time.Duration) (next *rules.Alert, err error) {
	err = k.updateOne(ctx, request.Key, func(tx *transaction) error {
		alerts := &tx.Alerts
		if next = nil; sent != nil {
			alerts.Unsent = slices.DeleteFunc(alerts.Unsent, func(a rules.Alert) bool { return a.Number == sent.Number })
		}
		if other := alerts.Sender; other != nil && other.ID != request.Holder.ID && other.IsSending(tx.now) {
			return nil
		}
		if alerts.Sender = nil; tx.DecideAlert(request.AlertAfter) {
			next, alerts.Sender = new(alerts.Unsent[0]), &rules.Sender{ID: request.Holder.ID, Guard: pid.Self(), SendBy: tx.now.Add(mayTake)}
		}
		return nil
	})
	return next, err
}

// LeaveAlerts lets the key's next call try the alert that the caller has failed to send.
func (k Keys) LeaveAlerts(ctx context.Context, request Request) error {
	return k.updateOne(ctx, request.Key, func(tx *transaction) error {
		if sender := tx.Alerts.Sender; sender != nil && sender.ID == request.Holder.ID {
			tx.Alerts.Sender = nil
		}
		return nil
	})
}
