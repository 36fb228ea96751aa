package redisstore

import (
	"context"

	"guard/internal/state"
)

// wireMember is a job's place on a list. List is the place of the list's name in KEYS, counted from 1.
type wireMember struct {
	List int    `json:"list"`
	Job  string `json:"job"`
}

// addLists puts the lists that a commit changes among its keys.
func (s *Store) addLists(c *commit) {
	locate := func(members []state.Member) (located []wireMember) {
		for _, member := range members {
			c.otherKeys = append(c.otherKeys, s.layout.list(member.List))
			located = append(located, wireMember{len(c.keys) + len(c.otherKeys), member.Job})
		}
		return located
	}
	for i, change := range c.changes {
		c.wire.Changes[i].List, c.wire.Changes[i].Unlist = locate(change.List), locate(change.Unlist)
	}
}

// Listed implements state.Lists.
func (s *Store) Listed(ctx context.Context, list string) ([]string, error) {
	return s.call(ctx, script(listedScript, []string{s.layout.list(list)}))
}
