package proc

import (
	"slices"
	"testing"

	"guard/internal/pid"
)

func TestDescendFindsTheLivingBelowTheRoots(t *testing.T) {
	table := []pid.Process{
		{PID: 5, Parent: 4},
		{PID: 4, Parent: 2, Zombie: true},
		{PID: 2, Parent: 1},
		{PID: 3, Parent: 1},
		{PID: 6, Parent: 3},
		// A table is not read in one instant, so reused pids can make a loop of it.
		{PID: 1, Parent: 5},
	}
	for root, want := range map[int][]int{6: {6}, 3: {3, 6}, 4: {1, 2, 3, 5, 6}, 9: nil} {
		var got []int
		for _, process := range descend(table, func(p pid.Process) bool { return p.PID == root }) {
			got = append(got, process.PID)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("below %d are %v, want %v", root, got, want)
		}
	}
}
