package queue

import (
	"encoding/json"
	"errors"
	"slices"

	"guard/internal/state"
)

// roster lists the workers. It closes the race between a new job and a worker that is leaving:
// a scheduler stores its job and then reads the roster, while a worker takes itself off the roster
// and then reads the agenda. Whichever comes second sees the other.
type roster struct {
	Version int      `json:"version"`
	Workers []string `json:"workers"`
}

func (r *roster) FormatVersion() int { return r.Version }

func (r *roster) Validate() error { return nil }

func rosterRef() state.Ref { return state.Ref{Kind: state.Workers, Name: "all"} }

// readRoster splits the workers into the live and the dead. A damaged roster lists none.
func readRoster(snapshot state.Snapshot) (live, dead []string, err error) {
	var listed roster
	if err := state.Decode(snapshot, &listed); err != nil && !errors.Is(err, state.ErrDamaged) {
		return nil, nil, err
	}
	for _, id := range listed.Workers {
		if snapshot.Present(state.Run{ID: id}) {
			live = append(live, id)
		} else {
			dead = append(dead, id)
		}
	}
	return live, dead, nil
}

// editRoster adds or removes a worker. One that is spare is not added beside a live one.
func (q Queue) editRoster(id string, join, spare bool) (state.Presence, error) {
	return q.Store.Update(rosterRef(), func(snapshot state.Snapshot) (state.Change, error) {
		live, dead, err := readRoster(snapshot)
		if err != nil || join && spare && len(live) > 0 {
			return state.Change{}, err
		}
		change := state.Change{Keep: state.Forever, Leave: dead}
		if join {
			live, change.Enter = append(live, id), &state.Run{ID: id}
		} else {
			live = slices.DeleteFunc(live, func(other string) bool { return other == id })
			change.Leave = append(dead, id)
		}
		if change.Delete = len(live) == 0; !change.Delete {
			change.Data, err = json.Marshal(roster{state.Version, live})
		}
		return change, err
	})
}

// Workers lists the workers that are alive.
func (q Queue) Workers() ([]string, error) {
	snapshot, err := q.Store.Read(rosterRef())
	if err != nil {
		return nil, err
	}
	live, _, err := readRoster(snapshot)
	return live, err
}

// WakeWorkers has every worker read the agenda again, and reports whether there is one.
func (q Queue) WakeWorkers() (bool, error) {
	live, err := q.Workers()
	for _, id := range live {
		err = errors.Join(err, q.Store.Ring(rosterRef(), id))
	}
	return len(live) > 0, err
}
