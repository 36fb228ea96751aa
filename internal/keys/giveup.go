package keys

import (
	"context"

	"guard/internal/rules"
	"guard/internal/state"
)

// giveUp refuses a caller whose time ran out before a server let it change its keys, as happens in a crowd.
// It only adds to their history, and a store lets that go ahead of any crowd.
func (w *waiter) giveUp(ctx context.Context) (s step, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, storeGrace-serverGrace, errWaitOver)
	defer cancel()
	refs := w.request.refsToJudge()
	_, err = w.keys.Store.Update(ctx, refs, func(snapshots []state.Snapshot) ([]state.Change, error) {
		txs, err := beginAll(refs, snapshots)
		if err != nil {
			return nil, err
		}
		if s, err = w.decideTooLate(txs); err != nil {
			return nil, err
		}
		changes := make([]state.Change, len(refs))
		for i, tx := range txs {
			changes[i] = tx.change
		}
		return changes, nil
	})
	return s, err
}

// decideTooLate leaves in each transaction's change the refusal and nothing else.
func (w *waiter) decideTooLate(txs []*transaction) (step, error) {
	verdicts, err := judge(txs, w.request, w.ticket, w.locks.try)
	w.locks.release()
	if err != nil {
		return step{}, err
	}
	s := step{action: finish, verdicts: verdicts, verdict: mostInTheWay(verdicts)}
	if s.verdict.Allowed() {
		s.verdict.Obstacle = rules.Obstacle{Reason: rules.Busy}
	}
	for _, tx := range txs {
		tx.change = state.Change{}
	}
	if !w.takesNoSlot && !w.request.WillAskAgain && !s.verdict.CanBeJoined() {
		refuse(txs, s.verdict, w.request.Holder.Job)
	}
	return s, nil
}
