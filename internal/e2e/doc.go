// Package e2e tests the built binary with real processes, terminals and servers. It holds only tests.
package e2e
