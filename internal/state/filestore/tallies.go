package filestore

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"guard/internal/state"
)

// A record's tallies are a file with a name and a count on each line.
const talliesSuffix = ".tallies"

func parseTallies(data []byte) map[string]int {
	tallies := map[string]int{}
	for line := range strings.Lines(string(data)) {
		name, number, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if count, err := strconv.Atoi(number); err == nil {
			tallies[name] = count
		}
	}
	return tallies
}

// addTally writes over the file in place, which costs a refusal far less than a new file would.
func (r *record) addTally(tally string) error {
	if tally == "" {
		return nil
	}
	fd, err := r.shard.openOrCreate(r.hash+talliesSuffix, unix.O_RDWR)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	old, err := readAll(fd)
	if err != nil {
		return err
	}
	tallies := parseTallies(old)
	tallies[tally]++
	var data []byte
	for _, name := range slices.Sorted(maps.Keys(tallies)) {
		data = fmt.Appendf(data, "%s %d\n", name, tallies[name])
	}
	return writeAt(fd, 0, padTo(int64(len(old)), data, "\n"))
}

func (s *Store) tallies(kind state.Kind, hash string) map[string]int {
	shard, err := s.openShard(kind, hash, existing)
	if err != nil {
		return nil
	}
	defer shard.close()
	data, _ := shard.readSettled(hash + talliesSuffix)
	return parseTallies(data)
}
