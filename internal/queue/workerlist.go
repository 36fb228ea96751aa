package queue

import (
	"encoding/json"
	"errors"
	"slices"

	"guard/internal/state"
)

// workerList lists the workers. It closes the race between a new job and a worker that is leaving:
// a scheduler stores its job and then reads the workerList, while a worker takes itself off the workerList
// and then reads the agenda. Whichever comes second sees the other.
type workerList struct {
	Version int      `json:"version"`
	Workers []string `json:"workers"`
	// Seals tell which workers share a secret, without giving it away.
	Seals map[string]string `json:"seals,omitempty"`
}

func (r *workerList) FormatVersion() int { return r.Version }

func (r *workerList) Validate() error { return nil }

func workerListRef() state.Ref { return state.Ref{Kind: state.Workers, Name: "all"} }

// readRoster splits the workers into the live and the dead. A damaged workerList lists none.
func readRoster(snapshot state.Snapshot) (live workerList, dead []string, err error) {
	var listed workerList
	if err := state.Decode(snapshot, &listed); err != nil && !errors.Is(err, state.ErrDamaged) {
		return live, nil, err
	}
	live = workerList{Version: state.Version, Seals: map[string]string{}}
	for _, id := range listed.Workers {
		if snapshot.Present(state.Run{ID: id}) {
			live.add(id, listed.Seals[id])
		} else {
			dead = append(dead, id)
		}
	}
	return live, dead, nil
}

func (r *workerList) add(id, seal string) {
	if r.Workers = append(r.Workers, id); seal != "" {
		r.Seals[id] = seal
	}
}

// seal is the signature of an order that no worker would run. It is empty on files.
func (q Queue) seal(worker string) string {
	seal, _ := sign(JobSpec{ID: worker}, q.Secret)
	return seal
}

// joinRoster adds a worker. One that is spare is not added beside a live one.
func (q Queue) joinRoster(id string, spare bool) (state.Presence, error) {
	return q.Store.Update(workerListRef(), func(snapshot state.Snapshot) (state.Change, error) {
		live, dead, err := readRoster(snapshot)
		if err != nil || spare && len(live.Workers) > 0 {
			return state.Change{}, err
		}
		live.add(id, q.seal(id))
		return live.store(state.Change{Enter: &state.Run{ID: id}, Leave: dead})
	})
}

func (r *workerList) store(change state.Change) (_ state.Change, err error) {
	if change.Keep, change.Delete = state.Forever, len(r.Workers) == 0; !change.Delete {
		change.Data, err = json.Marshal(r)
	}
	return change, err
}

// tidyRoster drops the workers that have left. Nothing depends on it, as their presences say the same.
func (q Queue) tidyRoster() {
	// Reading first spares a state directory that was deleted from being made again.
	if snapshot, err := q.Store.Read(workerListRef()); err != nil || snapshot.Data == nil {
		return
	}
	_, _ = q.Store.Update(workerListRef(), func(snapshot state.Snapshot) (state.Change, error) {
		live, dead, err := readRoster(snapshot)
		if err != nil {
			return state.Change{}, err
		}
		return live.store(state.Change{Leave: dead})
	})
}

func (q Queue) liveRoster() (workerList, error) {
	snapshot, err := q.Store.Read(workerListRef())
	if err != nil {
		return workerList{}, err
	}
	live, _, err := readRoster(snapshot)
	return live, err
}

// Workers lists the workers that are alive.
func (q Queue) Workers() ([]string, error) {
	live, err := q.liveRoster()
	return live.Workers, err
}

// CheckSecret fails if workers are alive, but none would accept a job signed here.
func (q Queue) CheckSecret() error {
	live, err := q.liveRoster()
	if len(live.Workers) == 0 || slices.ContainsFunc(live.Workers, func(id string) bool { return live.Seals[id] == q.seal(id) }) {
		return err
	}
	return errors.New("no running worker has the same " + SecretVariable + ", so none will take it")
}

// WakeWorkers has every worker read the agenda again, and reports whether there is one.
func (q Queue) WakeWorkers() (bool, error) {
	live, err := q.Workers()
	for _, id := range live {
		err = errors.Join(err, q.Store.Ring(workerListRef(), id))
	}
	return len(live) > 0, err
}
