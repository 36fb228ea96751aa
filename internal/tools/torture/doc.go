// Torture runs a seeded campaign of faults against a guard binary, and checks that its promises held.
//
//	go run ./internal/tools/torture -guard ./guard [-seed N] [-faults N] [-failovers N] [-store files,redis,sentinel,cluster]
//
// A campaign is a series of rounds. In each there is a storm: calls race on a fresh store while processes
// are killed, stopped and kept short of processes or descriptors, lock files deleted, the disk filled and
// Redis taken away. Then the faults stop, everything must come to rest, and package checker judges what the
// commands logged. The seed fixes the sequence of calls and of faults but not the kernel's scheduling, so
// the evidence of a round that fails is kept.
//
// Some promises cannot be judged in a storm, where another fault could always be to blame: that a free key
// admits a caller, that a killed guard's timeout is kept, that nothing runs once all keys are paused and waited
// for, and that a job outlasts a shortage or the pruning of its prerequisite. Drills test those meanwhile,
// each with one fault and a store of its own. Bystanders, which nobody may signal, watch both.
//
// A round on Sentinel or Cluster has failovers in place of the storm's faults, some of them with a replica that lags.
// No process of guard's is killed there, so every acknowledged job must run.
//
// A new kind of call is a row of callKinds, a new rule a row of keysFor, and a new drill a row of drillKinds.
//
// The program plays four parts. The one that the user starts launches the keeper, in namespaces of its
// own where that is permitted. The keeper adopts all orphans and starts the campaign, and guard starts
// the command. Only the keeper's descendants are ever signalled.
//
// The exit status is 0 if all promises held, 1 if one was broken, and 2 if the campaign could not be run.
package main
