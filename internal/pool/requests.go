package pool

import (
	"cmp"
	"slices"

	"github.com/simlock/simlock/api"
)

const (
	moduleRequests = "lease-acquisition-coordinator"

	// rejoinWithin is how long the callers of a restarted daemon get to take their requests up before others may pass.
	rejoinWithin = 5 * second
)

func (p *Pool) indexRequest(r *Request) {
	p.requests[r.ID], p.lastOrder = r, max(p.lastOrder, r.Order)
	p.lastAge = max(p.lastAge, r.CreatedAt)
	if r.Key != "" {
		p.byKey[key{r.Owner, r.Key}] = r
	}
	if r.SpentAt > 0 {
		p.spent = append(p.spent, r)
	} else if !r.Ended() {
		at, _ := slices.BinarySearchFunc(p.queue, r, InQueueOrder)
		p.queue, p.pendingOf[r.Requester] = slices.Insert(p.queue, at, r), r
	}
}

func (p *Pool) dropAnswered() {
	for _, r := range p.answered {
		at, _ := slices.BinarySearchFunc(p.queue, r, InQueueOrder)
		p.queue = slices.Delete(p.queue, at, at+1)
	}
	if p.answered = nil; len(p.queue) == 0 {
		clear(p.needs)
	}
}

func (p *Pool) pending() []*Request {
	return slices.DeleteFunc(slices.Clone(p.queue), (*Request).Ended)
}

// Submit admits a request, or takes up the one that has the same key. It returns where that
// request stands. Unless that is final, the caller counts as listening until it calls Detach.
func (p *Pool) Submit(caller Caller, ask Ask) (Update, error) {
	if p.draining {
		return Update{}, Stopping()
	}
	if r := p.byKey[key{caller.Principal, ask.Key}]; r != nil {
		if err := p.settings.CheckRepeat(r, ask); err != nil {
			return Update{}, err
		}
		p.Attach(r.ID)
		return p.update(r), nil
	}
	if err := p.settings.CheckTTL(ask.TTL); err != nil {
		return Update{}, err
	}
	if update, found := p.byName(caller, ask); found {
		return update, nil
	}
	if err := p.checkRequester(ask); err != nil {
		if ask.Dispatch.Number == 0 { // A gateway only tries again.
			p.emit(caller.Principal, moduleRequests, "lease.rejected", api.Fields{
				"requestSpec": ask.Wants[0], "requester": ask.Requester, "platform": ask.Wants[0].Platform, "reason": "already-leased",
			})
		}
		return Update{}, err
	}
	if err := CheckQueue(len(p.pendingOf)); err != nil {
		return Update{}, err
	}

	r := p.newRequest(caller, ask)
	r.listeners, r.heard, p.nuked = 1, true, false
	p.emitRequest(r, "lease.requested", api.Fields{"requestSpec": ask.Wants[0], "waitPolicy": ask.WaitPolicy()})
	p.tendRequest(r)
	return p.update(r), nil
}

// HasKey reports whether Submit would take up an earlier request.
func (p *Pool) HasKey(caller Caller, idempotencyKey string) bool {
	return p.byKey[key{caller.Principal, idempotencyKey}] != nil
}

func (p *Pool) newRequest(caller Caller, ask Ask) *Request {
	r := &Request{Ask: ask, ID: p.newID("req_"), Owner: caller.Principal, Order: p.lastOrder + 1, CreatedAt: p.now}
	r.ID = cmp.Or(ask.Dispatch.ID(), r.ID)
	// A clock that was set back must not let a younger request pass.
	p.lastAge = max(p.lastAge, p.now)
	r.Rank = p.settings.Rank(p.lastAge, ask.Priority)
	if ask.Wants == nil {
		r.Error = Cancelled()
	}
	p.indexRequest(r)
	p.save(TableRequests, r.ID, r)
	return r
}

func (p *Pool) emitRequest(r *Request, name string, payload api.Fields) {
	payload["requestId"], payload["requester"], payload["platform"] = r.attempt().RequestID, r.Requester, r.Wants[0].Platform
	if r.Dispatch.Number > 0 {
		payload["attempt"] = r.Dispatch.Number
	}
	p.emit(r.Owner, moduleRequests, name, payload)
}

func (p *Pool) checkRequester(ask Ask) error {
	var held []string
	for _, l := range p.leasesOf[ask.Requester] {
		held = append(held, l.ID)
	}
	return p.settings.CheckRequester(ask, held, p.pendingOf[ask.Requester] != nil)
}

// byName finds the caller's leases that have the same name and scope, and the devices that it wants.
func (p *Pool) byName(caller Caller, ask Ask) (Update, bool) {
	if ask.Dispatch.Number > 0 {
		return Update{}, false
	}
	held := p.leasesOf[ask.Requester]
	if len(held) == 0 || held[0].OwnerID != caller.Principal || !ask.AsksAgain(held[0].Tags) {
		return Update{}, false
	}
	held = p.siblings(held[0])
	if !slices.EqualFunc(held, ask.Wants, func(l *Lease, want api.Want) bool { return l.Want == want }) {
		return Update{}, false
	}
	for _, l := range held { // The caller counts on a full TTL from its grant.
		_, _ = p.Renew(caller, l.ID, ask.TTL)
	}
	grant := p.grantFor(held)
	grant.Reused = true
	return Update{RequestID: held[0].RequestID, Grant: &grant}, true
}

// siblings lists the live leases of the request that won l, in that request's order.
func (p *Pool) siblings(l *Lease) []*Lease {
	all := slices.DeleteFunc(slices.Clone(p.leasesOf[l.RequesterID]), func(other *Lease) bool { return other != l && (l.RequestID == "" || other.attempt() != l.attempt()) })
	slices.SortFunc(all, func(a, b *Lease) int { return a.Index - b.Index })
	return all
}

func (p *Pool) grantFor(leases []*Lease) api.Grant {
	grant := api.Grant{Granted: p.grantOf(leases[0])}
	for _, l := range leases[1:] {
		grant.More = append(grant.More, p.grantOf(l))
	}
	return grant
}

// update says where a request stands.
func (p *Pool) update(r *Request) Update {
	u := Update{RequestID: r.ID, Err: r.Error}
	var leases []*Lease
	for _, id := range r.LeaseIDs() {
		if leases = append(leases, p.leases[id]); p.leases[id] == nil {
			u.Err = LeaseEnded(id)
			return u
		}
	}
	if leases != nil {
		u.Grant = new(p.grantFor(leases))
	} else if u.Err == nil && r.progress.Stage != "" && r.progress.WaitingFor != api.WaitCaller {
		u.Progress = new(r.progress)
	}
	return u
}

// LeaseIDs lists what the request was granted.
func (r *Request) LeaseIDs() (ids []string) {
	for _, granted := range r.Grants {
		ids = append(ids, granted.Lease.ID)
	}
	return ids
}

// Attach counts one more listener to a request.
func (p *Pool) Attach(id string) {
	if r := p.requests[id]; r != nil && !r.Ended() {
		r.listeners, r.lapseAt, r.heard, p.replan = r.listeners+1, 0, true, p.replan || !r.heard
	}
}

// Detach counts one listener less.
func (p *Pool) Detach(id string) {
	if r := p.requests[id]; r != nil && !r.Ended() {
		r.listeners--
		p.tendRequest(r)
	}
}

// tendRequest does whatever a pending request needs next, short of planning.
func (p *Pool) tendRequest(r *Request) {
	if r.listeners <= 0 {
		if r.lapseAt == 0 {
			r.lapseAt = p.now + LapseAfter
		}
		if r.Key == "" {
			p.fail(r, "cancelled", Unheard())
			return
		}
		if p.reached(r.lapseAt) {
			p.fail(r, "lapsed", Lapsed())
			return
		}
	}
	if r.Specs == nil && !r.resolving {
		r.resolving = true
		p.out.Work = append(p.out.Work, Work{Job: Resolve, Subject: r.ID, Wants: p.ToResolve(r.Wants)})
	}
	if r.devices == nil && p.timedOut(r) {
		p.replan = true
	}
}

func (p *Pool) timedOut(r *Request) bool {
	return r.Timeout > 0 && r.QueuedAt > 0 && p.reached(r.QueuedAt+r.Timeout)
}

// Report passes on the progress of a driver that is resolving a request.
func (p *Pool) Report(id string, progress api.Progress) {
	if r := p.requests[id]; r != nil && !r.Ended() && r.Specs == nil {
		p.setProgress(r, progress)
	}
}

func (p *Pool) setProgress(r *Request, progress api.Progress) {
	if IsNews(r.progress, progress, r.toldPosition) {
		p.out.Updates, r.toldPosition = append(p.out.Updates, Update{RequestID: r.ID, Progress: new(progress)}), progress.QueuePosition
	}
	r.progress = progress
}

func (p *Pool) resolved(result Result) {
	r := p.requests[result.Subject]
	if r == nil || r.Ended() || r.Specs != nil {
		return
	}
	specs, err := p.withBaselines(r.Wants, result)
	if err != nil {
		p.fail(r, "unresolvable-spec", api.AsError(err))
		return
	}
	// Not saved for its own sake: a request that finds a spare then costs one commit less.
	r.Specs, p.replan = specs, true
	for i, spec := range r.Specs {
		p.timingOf(spec).Guess = result.Guesses[i]
	}
}
