package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/pool"
	"github.com/simlock/simlock/internal/usage"
)

// Overview is what there is right now, on a host or in a fleet.
type Overview struct {
	Status   api.Status    `json:"status"`
	Requests []api.Request `json:"requests"`
	Workers  []api.Worker  `json:"workers"`
	// Lone says that the one worker is this daemon.
	Lone bool `json:"lone"`
	// Labels has those of the tokens by id, since a token is the requester of what is asked over HTTP.
	Labels map[string]string `json:"labels"`
}

// Overview reads as a viewer. The caller decides who may see it.
func (s *Service) Overview(ctx context.Context) (Overview, error) {
	viewer := s.silentSession(pool.Caller{Viewer: true}, func() {})
	status, statusErr := Do(ctx, viewer, api.OpStatus, api.None{})
	listed, listErr := Do(ctx, viewer, api.OpList, api.ListInput{Kind: "requests"})
	workers, workersErr := Do(ctx, viewer, api.OpWorkerList, api.None{})
	requests, _ := listed.([]api.Request)
	labels := map[string]string{}
	for _, token := range s.Store.Tokens() {
		if token.Label != "" {
			labels[token.ID] = token.Label
		}
	}
	return Overview{Status: status, Requests: requests, Workers: workers.Workers, Lone: !s.Gateway, Labels: labels}, cmp.Or(statusErr, listErr, workersErr)
}

// inTurn runs one scan of the log at a time, which leaves the other cores and readers to leases.
func (s *Service) inTurn(ctx context.Context, scan func() error) error {
	select {
	case s.scanning <- struct{}{}:
		defer func() { <-s.scanning }()
		return scan()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *Service) usage(ctx context.Context, _ Call, in api.UsageInput) (out api.UsageOutput, err error) {
	err = s.inTurn(ctx, func() error {
		out, err = s.sumUp(ctx, cmp.Or(in.SinceMs, api.In(24*time.Hour)), cmp.Or(in.Requesters, 20))
		return err
	})
	return out, err
}

func (s *Service) sumUp(ctx context.Context, length api.Millis, requesters int) (api.UsageOutput, error) {
	firstSeq, keptFrom, err := s.Store.LogStart()
	if err != nil {
		return api.UsageOutput{}, err
	}
	now, lastSeq, err := s.overviewAtSeq(ctx)
	if err != nil {
		return api.UsageOutput{}, err
	}
	to := api.At(time.Now())
	from := min(to, max(to-length, cmp.Or(keptFrom, to)))
	lone := ""
	if now.Lone {
		lone = now.Workers[0].ID
	}
	tally := usage.NewTally(from, to, lone)
	tally.AddLive(now.Status.Leases, now.Requests)
	if err := s.Store.EachFigures(ctx, firstSeq-1, lastSeq, from, tally.Add); err != nil {
		return api.UsageOutput{}, err
	}
	out := tally.Usage(now.Workers, requesters)
	out.Partial = from > to-length
	for i, requester := range out.Requesters {
		out.Requesters[i].Label = now.Labels[requester.Name]
	}
	return out, nil
}

// overviewAtSeq leaves out the leases and requests that ended while it looked, since the log up to lastSeq has their time.
func (s *Service) overviewAtSeq(ctx context.Context) (now Overview, lastSeq int64, err error) {
	before := s.Store.LastSeq()
	if now, err = s.Overview(ctx); err != nil {
		return now, 0, err
	}
	lastSeq = s.Store.LastSeq()
	meanwhile, err := s.Store.Events(before, 0, int(max(0, lastSeq-before)))
	ended := map[string]bool{}
	for _, event := range meanwhile {
		if event.Seq <= lastSeq { // A fleet's numbers have gaps.
			ended[usage.Ends(event)] = true
		}
	}
	now.Status.Leases = slices.DeleteFunc(now.Status.Leases, func(l api.Lease) bool { return ended[l.ID] })
	now.Requests = slices.DeleteFunc(now.Requests, func(r api.Request) bool { return ended[r.ID] })
	return now, lastSeq, err
}

func (s *Service) search(ctx context.Context, _ Call, in api.EventFilter) (out api.FoundEvents, err error) {
	limit := cmp.Or(in.Limit, 100)
	err = s.inTurn(ctx, func() error {
		events, err := s.Store.Search(ctx, in, limit+1)
		out = api.FoundEvents{Events: events[:min(limit, len(events))], More: len(events) > limit}
		return err
	})
	return out, err
}
