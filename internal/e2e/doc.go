// Package e2e tests the built binary with real processes, terminals and servers. It holds only tests.
// harness_main_test.go says how to write one.
package e2e
