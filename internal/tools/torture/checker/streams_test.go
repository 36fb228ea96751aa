package checker

import "testing"

func (a *actor) prints(stdout string) *actor {
	return a.with(func(c *Call) { c.Logged, c.Stdout = true, stdout })
}

func TestStreams(t *testing.T) {
	// The first call of each story has the id 1.
	whole := wholeOutput(1)
	hear(t, []trial{
		{"passed on", Key{}, func(s *story) { s.ran(0, 1, 10).prints(whole) }, kept},
		{"cut short", Key{}, func(s *story) { s.ran(0, 1, 10).prints(whole[:len(whole)-1]) }, Outputs},
		{"other input", Key{}, func(s *story) { s.job(Schedule, "a", "failed").logs(20, Started, WrongInput) }, Inputs},
		{"joined", Key{}, func(s *story) { s.ran(0, 1, 10); s.call(Join, 5, 20).prints(whole) }, kept},
		{"joined in the cooldown", Key{Cooldown: 100 * ms}, func(s *story) { s.ran(0, 1, 10); s.call(Join, 90, 95).prints(whole) }, kept},
		{"joined too late", Key{}, func(s *story) { s.ran(0, 1, 10); s.call(Join, 90, 95).prints(whole) }, Outputs},
		{"joined too soon", Key{}, func(s *story) { s.ran(0, 1, 30); s.call(Join, 5, 20).prints(whole) }, Outputs},
		{"joined a part", Key{}, func(s *story) { s.ran(0, 1, 10); s.call(Join, 5, 20).prints(whole[:9]) }, Outputs},
		{"joined a failure", Key{}, func(s *story) {
			s.call(Run, 0, 11).exits(1).logs(1, Started, Failed)
			s.call(Join, 5, 20).prints(whole)
		}, Outputs},
	})
}
