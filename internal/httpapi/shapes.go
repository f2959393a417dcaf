package httpapi

import (
	"cmp"
	"math"
	"strings"

	"github.com/simlock/simlock/api"
)

// leaseView is a lease and its device in one.
type leaseView struct {
	ID          string            `json:"id"`
	RequestID   string            `json:"requestId,omitempty"`
	Platform    string            `json:"platform"`
	Device      string            `json:"device" doc:"The model."`
	OS          string            `json:"os"`
	UDID        string            `json:"udid" doc:"The platform's own name for the device."`
	DeviceID    string            `json:"deviceId"`
	CreatedAt   string            `json:"createdAt" format:"date-time"`
	ExpiresAt   string            `json:"expiresAt" format:"date-time"`
	TTLMs       api.Millis        `json:"ttlMs"`
	DataPlane   any               `json:"dataPlane" doc:"Always null."`
	Slim        bool              `json:"slim"`
	Address     string            `json:"address,omitempty" doc:"A UDID, an adb serial or a DevTools URL, on the daemon's host. Hidden from a viewer, and but for a UDID from another machine and through a gateway."`
	Environment map[string]string `json:"environment" doc:"Points tools on the daemon's host at this device. Empty for a viewer, and without addresses where those are hidden."`
	Worker      api.WorkerRef     `json:"worker,omitzero" required:"false" doc:"The device's machine, when asked through a gateway."`
	Name        string            `json:"name,omitempty"`
	Label       string            `json:"label,omitempty"`
	RunID       string            `json:"runId,omitempty"`
}

func leaseOf(g api.Granted) leaseView {
	lease, device := g.Lease, g.Device
	return leaseView{
		ID: lease.ID, RequestID: lease.RequestID, CreatedAt: iso(lease.GrantedAt), ExpiresAt: iso(lease.TTLDeadline), TTLMs: lease.TTLMs,
		Platform: device.Spec.Platform, Device: device.Spec.Model, OS: device.Spec.OSVersion, UDID: device.DriverDeviceID, DeviceID: device.ID,
		Slim: device.FeatureProfile == api.ProfileReduced, Address: device.Address, Environment: g.Environment, Worker: lease.Worker,
		Name: lease.Name, Label: lease.Label, RunID: lease.RunID,
	}
}

// requestView is where a request stands. Its state decides which fields it has.
type requestView struct {
	ID            string      `json:"id"`
	CreatedAt     string      `json:"createdAt" format:"date-time"`
	State         string      `json:"state" enum:"queued,downloading,reclaiming,provisioning,booting,granted,failed,cancelled"`
	Cursor        string      `json:"cursor" doc:"Send it as after, so that the next poll misses no change."`
	QueuePosition int         `json:"queuePosition,omitempty"`
	WaitingFor    string      `json:"waitingFor,omitempty"`
	Component     string      `json:"component,omitempty" doc:"What is being downloaded."`
	EtaSeconds    *int        `json:"etaSeconds,omitempty"`
	Lease         *leaseView  `json:"lease,omitempty" doc:"The first lease, as it was when granted."`
	Leases        []leaseView `json:"leases,omitempty" nullable:"false" doc:"Every lease, in the order they were asked for."`
	Error         *problem    `json:"error,omitempty"`
}

func requestOf(r api.Request) requestView {
	view := requestView{
		ID: r.ID, CreatedAt: iso(r.CreatedAt), State: r.Stage, Cursor: r.Cursor,
		QueuePosition: r.QueuePosition, WaitingFor: r.WaitingFor, Component: r.Component,
	}
	switch r.Stage {
	case api.StageResolving: // Protocol 4's placeholder.
		view.State, view.QueuePosition = api.StageQueued, 1
	case api.StageReclaiming, api.StageProvisioning, api.StageBooting:
		view.EtaSeconds = new(int(math.Round(r.EtaMs.Duration().Seconds())))
	case api.StageFailed:
		view.Error = new(problemOf(r.Error))
	case api.StageGranted:
		for _, granted := range r.Grant.All() {
			view.Leases = append(view.Leases, leaseOf(granted))
		}
		// A named lease can outlive the record of the request that won it.
		view.Lease, view.CreatedAt = &view.Leases[0], iso(cmp.Or(r.CreatedAt, r.Grant.Lease.GrantedAt))
	}
	return view
}

// noticeView is one thing that happened to a lease.
type noticeView struct {
	Event    string `json:"event" enum:"device_unhealthy,device_recovered,lease_lost"`
	Attempts int    `json:"attempts,omitempty"`
	Address  string `json:"address,omitempty" doc:"The device's address after a recovery."`
	Reason   string `json:"reason,omitempty" doc:"Why the lease ended."`
}

func noticeOf(n api.Notice) noticeView {
	view := noticeView{Event: strings.ReplaceAll(n.Kind, "-", "_"), Attempts: n.Attempts, Address: n.Address}
	if n.Kind == api.PushLeaseLost {
		view.Reason = n.Reason
	}
	return view
}

func iso(at api.Millis) string { return at.Time().UTC().Format("2006-01-02T15:04:05.000Z") }
