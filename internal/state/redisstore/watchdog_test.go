package redisstore

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestWatchdogWaitsForSilenceNotForTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var progress atomic.Int64
		var expired atomic.Bool
		dog := startWatchdog(time.Second, progress.Load, func() { expired.Store(true) })
		for range 10 {
			time.Sleep(900 * time.Millisecond)
			progress.Add(1)
		}
		if expired.Load() {
			t.Fatal("a reply that kept coming was given up")
		}
		time.Sleep(1200 * time.Millisecond)
		if !expired.Load() || !dog.stop() {
			t.Fatal("silence went unnoticed")
		}
	})
}
