package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"guard/internal/keys"
	"guard/internal/output"
	"guard/internal/queue"
)

// LogRequest says which log of a key to print, and for how long.
type LogRequest struct {
	Failed, Follow bool
	// Say is told what guard has to say about the log.
	Say func(string)
}

// PrintLog copies the output of a target's work to stdout. A reader who follows a key goes on to a job that replaces theirs.
func (t Targets) PrintLog(ctx context.Context, target Target, request LogRequest) error {
	work, err := t.latest(ctx, target, request)
	for goesOn := true; err == nil && goesOn; {
		if work, err = t.printLog(ctx, work, request); target.Work != nil || !request.Follow {
			break
		}
		work, goesOn = t.Queue.Successor(ctx, work)
	}
	return err
}

func (t Targets) latest(ctx context.Context, target Target, request LogRequest) (queue.Work, error) {
	if target.Work != nil {
		return *target.Work, nil
	}
	work, err := t.Queue.Latest(ctx, target.Key, request.Failed, request.Follow)
	if errors.Is(err, keys.ErrNoKey) {
		err = cmp.Or(t.Unknown(target.Key), fmt.Errorf("%w: key %q has not run", queue.ErrNoLog, target.Key))
	}
	return work, err
}

// printLog returns the work as it stood at the end of the log.
func (t Targets) printLog(ctx context.Context, work queue.Work, request LogRequest) (queue.Work, error) {
	name, err := work.Output()
	if err != nil {
		return work, err
	}
	if work.Job == "" {
		if about, err := output.ReadAbout(ctx, t.Queue.Store, keys.OutputsOf(work.Key, work.ID).About); err == nil {
			request.Say(fmt.Sprintf("run %s, in %s: %s", work.ID, about.Dir, about.Command))
		}
	}
	log := output.Reader{Store: t.Queue.Store, Output: name, Skipped: func(count int64) {
		request.Say(fmt.Sprintf("%d bytes of output were not kept", count))
	}}
	ended := make(chan queue.Work, 1)
	if request.Follow {
		err = log.Follow(ctx, os.Stdout, func() error {
			last, err := t.Queue.Await(ctx, work)
			ended <- last
			return err
		})
	} else {
		err = log.Copy(ctx, os.Stdout)
	}
	last := work
	if len(ended) > 0 {
		last = <-ended
	}
	if err == nil && last.Log != nil && !last.Log.Complete {
		request.Say("the end of this log may be missing: its guard died or could not write it, or the command left a process that could write more")
	}
	return last, err
}
