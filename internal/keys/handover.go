package keys

import (
	"encoding/json"

	"guard/internal/rules"
	"guard/internal/state"
)

// runEnd is the end of a run, as its guard hands it over to another caller of a crowded key.
// That caller records it in its own transaction, which spares the crowd a turn at the store.
type runEnd struct {
	Holder rules.Holder `json:"holder"`
	Policy rules.Policy `json:"policy"`
	Result rules.Result `json:"result"`
	Kept   rules.Kept   `json:"kept,omitzero"`
}

// handover describes what Finish does for a command that ended by itself, on one key. It is nil for any other end,
// and for a call with --alert, which must learn what its result has changed.
func (s *Slot) handover(result rules.Result) []byte {
	if !s.IsLeased() || len(s.holders) > 1 || s.unspent || s.Holder().Section || result.Reason != "" || s.request.AlertAfter > 0 {
		return nil
	}
	data, _ := json.Marshal(runEnd{s.Holder(), s.request.Policy, result, s.Kept})
	return data
}

// takeOver records the ends that other guards have handed over. One that it passes by is still its own guard's to record.
func (tx *transaction) takeOver() {
	for _, handover := range tx.snapshot.Handovers {
		var end runEnd
		if json.Unmarshal(handover.Data, &end) != nil || end.Policy.Validate() != nil || tx.damage != nil || tx.Version < state.Version || tx.Holder(end.Holder.ID) == nil {
			continue
		}
		tx.Remember(end.Policy)
		tx.end(end.Holder, end.Result, end.Kept)
		tx.release(end.Holder.ID)
		tx.change.TakeOver = append(tx.change.TakeOver, handover.ID)
	}
}
