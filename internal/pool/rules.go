package pool

import (
	"cmp"
	"reflect"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/fair"
)

// These rules of a request hold in one host's queue and in a fleet's.

const (
	maxPending     = 10_000
	exactPositions = 100
	// LapseAfter ends a keyed request that nobody has come back for.
	LapseAfter = 5 * minute
	// A spent key is remembered for KeyLifetime, unless there are over MaxSpentKeys.
	KeyLifetime  = 24 * hour
	MaxSpentKeys = 10_000
)

// Rank is the age at which a request joins the queue, adjusted for its priority.
func (s Settings) Rank(age api.Millis, priority int) api.Millis {
	return age - api.Millis(priority)*s.Lease.PriorityStepMs
}

// InQueueOrder sorts requests as they are served.
func InQueueOrder(a, b *Request) int {
	return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.Order, b.Order), cmp.Compare(a.ID, b.ID))
}

// CheckRepeat fails unless ask is what the request with its key asked for.
func (s Settings) CheckRepeat(r *Request, ask Ask) error {
	// A key that was cancelled before its request arrived has no body to compare.
	if r.Wants == nil || reflect.DeepEqual(r.Ask, ask) {
		return nil
	}
	return cmp.Or[error](s.CheckTTL(ask.TTL), api.Errorf(api.IdempotencyConflict, "idempotency key %q was used for a different request; use a new key", ask.Key))
}

// AsksAgain reports whether ask names what its requester holds under these tags. Two CI jobs that chose one name never share a device.
func (ask Ask) AsksAgain(held api.Tags) bool {
	return ask.Name != "" && ask.Name == held.Name && ask.Scope == held.Scope && (ask.RunID == "" || held.RunID == "" || ask.RunID == held.RunID)
}

// CheckRequester fails if the requester may not ask, given the ids of its leases and whether it waits already.
func (s Settings) CheckRequester(ask Ask, held []string, waiting bool) error {
	limit, details := s.Lease.MaxPerRequester, api.Fields{"requesterId": ask.Requester}
	remedy := "ask under another --agent-id"
	if ask.Scope != "" || ask.Name != "" {
		remedy = "for a device of your own, ask under a --name that nobody else uses"
	}
	switch dispatched := ask.Dispatch.Number > 0; { // Then the fleet's limit has been applied, and is the one that counts.
	case !dispatched && limit > 0 && len(ask.Wants) > limit:
		return api.Errorf(api.BadRequest, "count: %d devices is over the limit of %d; ask for fewer, or raise lease.maxPerRequester", len(ask.Wants), limit)
	case !dispatched && len(held) > 0 && (len(held)+len(ask.Wants) > limit || ask.Scope != "" || ask.Name != ""):
		details["existingLeaseId"] = held[0]
		return api.Errorf(api.RequesterAlreadyLeased, "requester %q already holds lease %s; use it, release it, or %s", ask.Requester, held[0], remedy).With(details)
	case waiting:
		return api.Errorf(api.RequesterAlreadyLeased, "requester %q is already waiting for a device; wait for that, or %s", ask.Requester, remedy).With(details)
	}
	return nil
}

// CheckQueue fails if a queue of this length takes no more.
func CheckQueue(length int) error {
	if length >= maxPending {
		return api.Errorf(api.NoCapacity, "the queue is at its limit of %d requests; try again later", maxPending)
	}
	return nil
}

// IsNews reports whether a waiter who has progress was, and was last told of a position, should hear of now.
// Far back in a long queue only a move of 5% is news, or each grant would wake every waiter.
func IsNews(was, now api.Progress, told int) bool {
	moved := max(now.QueuePosition-told, told-now.QueuePosition) > max(0, now.QueuePosition-exactPositions)/20
	return moved || was.Stage != now.Stage || was.WaitingFor != now.WaitingFor || was.Component != now.Component
}

// QueuedFor is the time since the request first found no room, which is 0 only if it never did.
func (r *Request) QueuedFor(now api.Millis) api.Millis {
	if r.QueuedAt == 0 {
		return 0
	}
	return max(1, now-r.QueuedAt)
}

// WaitPolicy is how the log says whether a request would queue.
func (a Ask) WaitPolicy() string {
	if a.NoWait {
		return "no-wait"
	}
	return "wait"
}

// CheckAccess fails unless there is a request with the id, and its owner is allowed.
func CheckAccess(r *Request, id string, allowed func(owner string) bool) error {
	if r == nil {
		return api.Errorf(api.UnknownLeaseRequest, "no request %q: it never existed, or ended over a day ago; make a new one", id).With(api.Fields{"requestId": id})
	}
	if !allowed(r.Owner) {
		return api.Errorf(api.Forbidden, "request %s belongs to another principal; ask as its owner, or as an operator", id)
	}
	return nil
}

// Cancelled is the answer to a request that was cancelled.
func Cancelled() *api.Error { return api.Errorf(api.Cancelled, "the request was cancelled") }

// Unheard is the answer to a request without a key whose caller has gone.
func Unheard() *api.Error { return api.Errorf(api.Cancelled, "nobody was left to hear the answer") }

// Lapsed is the answer to a request that nobody came back for.
func Lapsed() *api.Error {
	return api.Errorf(api.Cancelled, "the request lapsed after %v with nobody asking after it; use a new idempotency key", LapseAfter.Duration())
}

// LeaseEnded is the answer to a key that has outlived its lease.
func LeaseEnded(id string) *api.Error {
	return api.Errorf(api.LeaseEnded, "this request's lease %s has ended; use a new idempotency key for another device", id).With(api.Fields{"leaseId": id})
}

// NoneFree is the answer to a request that may not wait.
func (r *Request) NoneFree(queued api.Progress) *api.Error {
	return api.Errorf(api.NoCapacity, "no device is free (%s); leave out --no-wait to queue for one", queued.Reason()).
		With(api.Fields{"requestId": r.ID, "waitingFor": queued.WaitingFor})
}

// TimedOut is the answer to a request that has waited for as long as it may.
func (r *Request) TimedOut(why string) *api.Error {
	return api.Errorf(api.QueueTimeout, "no device came free within %v (%s); allow a longer --timeout", r.Timeout.Duration(), why).With(api.Fields{"requestId": r.ID})
}

func neverFits(short fair.Resource) *api.Error {
	return api.Errorf(api.NoCapacity, "this request could never fit under the %s; ask for fewer devices, or raise it under capacity.config", short.Limit).
		With(api.Fields{"waitingFor": short.Limit})
}
