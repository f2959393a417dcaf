package httpapi

import (
	"context"
	"net/http"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/service"
)

const (
	leasePath = "/v1/leases/{id}"
	pngType   = "image/png"
)

func (h *handler) addLeases() {
	route(h, operation(http.MethodGet, "/v1/leases", "listLeases", "List the leases that the token may see"),
		func(ctx context.Context, s *service.Session, _ *struct{}) (*reply[api.LeasesOutput], error) {
			return answer(service.Do(ctx, s, api.OpLeases, api.None{}))
		})
	route(h, operation(http.MethodGet, leasePath, "getLease", "Read a lease"), getLease)
	route(h, operation(http.MethodPost, leasePath+"/renew", "renewLease", "Move a lease's deadline, and take its notices"), renew)
	route(h, streamOf[noticeView](h, leasePath+"/events", "followLease", "Follow a lease to its end"), h.followLease)

	shot := operation(http.MethodGet, leasePath+"/screenshot", "getScreenshot", "Take a screenshot of a leased device")
	shot.Responses["200"] = response("The screen.", pngType, &huma.Schema{Type: huma.TypeString, Format: "binary"})
	route(h, shot, screenshot)

	end := operation(http.MethodDelete, leasePath, "releaseLease", "Release a lease, which destroys its device")
	end.DefaultStatus = http.StatusAccepted
	route(h, end, release)
	route(h, operation(http.MethodDelete, "/v1/runs/{id}", "releaseRun", "Release the leases of a run, and cancel its requests"),
		func(ctx context.Context, s *service.Session, in *byID) (*reply[api.RunReleased], error) {
			return answer(service.Do(ctx, s, api.OpReleaseRun, api.RunID{RunID: in.ID}))
		})
}

// hide makes another's lease read as one that does not exist, in its wording too.
func hide(err error, id string) error {
	if code := api.CodeOf(err); code == api.Forbidden || code == api.UnknownLease {
		return api.Errorf(api.UnknownLease, "no lease %q: it has ended, never existed or is another token's; GET /v1/leases lists yours", id)
	}
	return err
}

type leaseReply struct {
	Lease leaseView `json:"lease"`
}

func getLease(ctx context.Context, s *service.Session, in *byID) (*reply[leaseReply], error) {
	grant, err := service.Do(ctx, s, api.OpLeaseGet, api.LeaseChoice{LeaseID: in.ID})
	return answer(leaseReply{leaseOf(grant.Granted)}, hide(err, in.ID))
}

type renewal struct {
	TTLMs api.Millis `json:"ttlMs,omitempty" exclusiveMinimum:"0" doc:"Replaces the lease's width. Default: the width it has."`
}

type renewInput struct {
	ID   string `path:"id"`
	Body *renewal
}

type renewReply struct {
	LeaseID   string       `json:"leaseId"`
	ExpiresAt string       `json:"expiresAt" format:"date-time"`
	Notices   []noticeView `json:"notices" nullable:"false" doc:"Those that nobody has taken yet, oldest first. Never lease_lost."`
}

func renew(ctx context.Context, s *service.Session, in *renewInput) (*reply[renewReply], error) {
	input := api.RenewInput{LeaseID: in.ID, TakeNotices: true}
	if in.Body != nil {
		input.TTLMs = in.Body.TTLMs
	}
	renewed, err := service.Do(ctx, s, api.OpRenew, input)
	out := renewReply{LeaseID: renewed.ID, ExpiresAt: iso(renewed.TTLDeadline), Notices: []noticeView{}}
	for _, notice := range renewed.Notices {
		out.Notices = append(out.Notices, noticeOf(notice))
	}
	return answer(out, err)
}

type releasedDevice struct {
	ID    string    `json:"id"`
	State api.State `json:"state"`
}

type releaseReply struct {
	Released bool           `json:"released"`
	Device   releasedDevice `json:"device"`
}

func release(ctx context.Context, s *service.Session, in *byID) (*reply[releaseReply], error) {
	// The release reports whatever makes this fail, and tells another's lease from an unknown one.
	grant, _ := service.Do(ctx, s, api.OpLeaseGet, api.LeaseChoice{LeaseID: in.ID})
	_, err := service.Do(ctx, s, api.OpRelease, api.LeaseID{LeaseID: in.ID})
	return answer(releaseReply{Released: true, Device: releasedDevice{ID: grant.Device.ID, State: api.Reclaiming}}, err)
}

type image struct {
	Type string `header:"Content-Type" hidden:"true"`
	Body []byte
}

func screenshot(ctx context.Context, s *service.Session, in *byID) (*image, error) {
	shot, err := service.Do(ctx, s, api.OpScreenshot, api.LeaseChoice{LeaseID: in.ID})
	return &image{Type: pngType, Body: shot.PNG}, hide(err, in.ID)
}

func (h *handler) followLease(ctx context.Context, s *service.Session, in *resumeByID) (*huma.StreamResponse, error) {
	seen, err := number[int]("Last-Event-ID", in.LastEventID)
	if err != nil {
		return nil, err
	}
	read := func(wait api.Millis) (frames []frame, err error) {
		out, err := service.Do(ctx, s, api.OpNotices, api.NoticesInput{LeaseID: in.ID, After: seen, WaitMs: wait})
		seen = &out.Last
		for _, notice := range out.Notices {
			view := noticeOf(notice)
			frames = append(frames, frame{name: view.Event, id: strconv.Itoa(notice.Number), data: view, last: notice.Kind == api.PushLeaseLost})
		}
		return frames, err
	}
	first, err := read(0)
	if first == nil {
		first = []frame{{id: strconv.Itoa(*seen)}}
	}
	return h.stream(first, func() ([]frame, error) { return read(keepAliveMs) }), hide(err, in.ID)
}
