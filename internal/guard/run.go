// Package guard carries out one run, in three steps that each return a value:
//
//	Acquire   waits in the key's line for a slot, and spends quota
//	Execute   makes the attempts
//	Finish    records the result, shows held output, runs the hook, frees the slot and tells the monitor
//
// Run is those three in a row. A caller with something of its own to do between them, such as
// deferring a refused call, makes the steps itself. Whatever cuts a step short, be it a signal,
// a cancel or a lost lease, arrives as the cause of its context.
//
// The steps are in acquire.go, execute.go and finish.go. A Spec is what the flags asked for, a Call adds
// the store and the process's surroundings, and an Ending is how the call ended. Each other file serves
// one feature, and a plain run can be followed without it. Whether a call may run is decided in package
// keys, and the child process is the business of package proc.
package guard

import "context"

// Run carries out a call.
func Run(ctx context.Context, call *Call) Ending {
	slot, ending := call.Acquire(ctx)
	if slot != nil {
		ending = call.Execute(ctx, slot)
	}
	return call.Finish(slot, ending)
}
