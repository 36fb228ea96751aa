package redisstore

import "context"

// Listed implements state.Lists.
func (s *Store) Listed(ctx context.Context, list string) ([]string, error) {
	return s.call(ctx, script(listedScript, []string{s.layout.list(list)}))
}
