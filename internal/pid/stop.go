package pid

import "sync"

// stops keeps Ctrl-Z from stopping this process while it holds a lock that other processes need.
var stops struct {
	sync.Mutex
	// deferrals counts the calls of DeferStop that have not been ended.
	deferrals int
	// pending is the stop to carry out when the last of them ends.
	pending func()
	// observer is the function given to OnDeferral.
	observer func(deferred bool)
}

// DeferStop puts off any stop requested through StopWhenAllowed until allow is called, which must be once.
// Calls may nest and overlap. Do not hold one through a long wait, since Ctrl-Z would seem dead.
func DeferStop() (allow func()) {
	stops.Lock()
	defer stops.Unlock()
	stops.deferrals++
	tellObserver()
	return allowStop
}

func allowStop() {
	stops.Lock()
	defer stops.Unlock()
	stops.deferrals--
	tellObserver()
	stopIfAllowed()
}

// OnDeferral has observer told whether stops are deferred, whenever a deferral begins or ends.
// That lets it catch stop signals only for as long as it must.
func OnDeferral(observer func(deferred bool)) {
	stops.Lock()
	defer stops.Unlock()
	stops.observer = observer
}

func tellObserver() {
	if stops.observer != nil {
		stops.observer(stops.deferrals > 0)
	}
}

// StopWhenAllowed calls stop now, or else when the last deferral ends. No deferral begins until stop returns.
// It replaces a request that is still pending.
func StopWhenAllowed(stop func()) {
	stops.Lock()
	defer stops.Unlock()
	stops.pending = stop
	stopIfAllowed()
}

func stopIfAllowed() {
	if stops.deferrals == 0 && stops.pending != nil {
		stops.pending()
		stops.pending = nil
	}
}
