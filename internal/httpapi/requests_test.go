package httpapi_test

import (
	"context"
	"errors"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/must"
)

func TestAGrantHasEveryField(t *testing.T) {
	u := start(t).user(api.TokenAgent)
	posted := u.do("POST", requests, `{"platform": "ios", "device": "two", "os": "1", "mode": "full", "ttlMs": 600000.0, "label": "a note", "runId": "ci-1",
		"requesterId": "other", "scope": "other", "model": "One", "unknown": null}`, "Content-Type", "application/x-www-form-urlencoded").is(201)
	location := posted.Header.Get("Location")
	must.Equal(t, "Location", location, requests+"/"+posted.at("request.id"))

	granted := u.await(location, "granted")
	lease := value{t, granted.at("request.lease")}
	device := lease.at("deviceId")
	lease.has("requestId", path.Base(location), "platform", "ios", "device", "Two", "os", "1", "udid", "native-"+device, "ttlMs", "600000",
		"dataPlane", "null", "slim", "false", "address", "address-"+device, "environment.SIMLOCK_LEASE_ID", lease.at("id"), "label", "a note", "runId", "ci-1")
	for _, at := range []string{granted.at("request.createdAt"), lease.at("createdAt"), lease.at("expiresAt")} {
		must.Equal(t, at+" is UTC with milliseconds", regexp.MustCompile(`:\d\d\.\d{3}Z$`).MatchString(at), true)
	}
	u.get("/v1/leases/"+lease.at("id")).is(200).has("lease", lease.text)
	u.get("/v1/leases").is(200).has("leases.0.ownerId", u.id, "leases.0.requesterId", u.id, "leases.0.scope", "")
	u.get(location+"?wait=600").is(200).has("request.state", "granted")
}

func TestRefusalsHaveTheirStatusAndKeepNoKey(t *testing.T) {
	s := start(t)
	holder, u := s.user(api.TokenAgent), s.user(api.TokenAgent)
	held := path.Base(holder.lease(ios))
	holder.do("POST", requests, ios).fails(409, api.RequesterAlreadyLeased).has("error.existingLeaseId", held)

	post := func(body string) reply { t.Helper(); return u.do("POST", requests, body, "Idempotency-Key", "k") }
	post(`{"platform": "ios", "device": "Nine"}`).fails(422, api.UnknownModel)
	post(`{"platform": "android"}`).fails(422, api.NoDriver)
	post(`{"platform": "ios", "baseline": "none"}`).fails(404, api.UnknownBaseline)
	post(`{"platform": "ios", "priority": 1}`).fails(403, api.Forbidden)
	must.Equal(t, "Retry-After", post(`{"platform": "ios", "noWait": true}`).fails(503, api.NoCapacity).Header.Get("Retry-After"), "5")
	for _, fields := range []string{
		`"device": ""`, `"device": null`, `"os": ""`, `"ttlMs": 0`, `"ttlMs": 1.5`, `"ttlMs": "1"`, `"timeoutMs": -1`, `"noWait": 1`, `"mode": "thin"`,
		`"count": 65`, `"also": [{}]`, `"also": [null]`, `"name": "a b"`, `"imageTag": "x"`, `"class": "phone", "device": "One"`, `"full": true, "mode": "slim"`,
		`"model": "Two"`, `"ttl": 1`, `"also": [{"platform": "ios", "osVersion": "1"}]`,
		`"baselin": "app"`, `"no_wait": true`, `"TTL_MS": 1`, `"reqiures": ["x"]`,
	} {
		post(`{"platform": "ios", `+fields+`}`).fails(400, api.BadRequest)
	}
	u.do("POST", requests, ios, "Idempotency-Key", strings.Repeat("k", 201)).fails(400, api.BadRequest)

	post(`{"platform": "ios", "note": 1, "game": 1, "owner": 1, "device": "One", "model": "Two"}`).is(201).has("request.state", "queued", "request.queuePosition", "1")
	u.do("POST", requests, ios).fails(409, api.RequesterAlreadyLeased).has("error.existingLeaseId", "")
}

func TestTheTTLCapIsABadRequestOnBothRoutes(t *testing.T) {
	u := start(t).user(api.TokenAgent)
	for _, download := range []string{"false", "true"} {
		u.do("POST", requests, `{"platform": "ios", "ttlMs": 14400001, "allowDownload": `+download+`}`).fails(400, api.BadRequest)
	}
	lease := u.await(u.ask(ios, "Idempotency-Key", "k"), "granted").at("request.lease.id")
	u.do("POST", requests, `{"platform": "ios", "ttlMs": 14400001}`, "Idempotency-Key", "k").fails(400, api.BadRequest)
	u.do("POST", "/v1/leases/"+lease+"/renew", `{"ttlMs": 14400001}`).fails(400, api.BadRequest)
	u.do("POST", "/v1/leases/"+lease+"/renew", `{"ttlMs": 14400000}`).is(200)
}

func TestLaterFailuresShowOnTheRequest(t *testing.T) {
	s := start(t)
	u := s.user(api.TokenAgent)
	u.await(u.ask(`{"platform": "ios", "device": "Nine", "allowDownload": true}`), "failed").has("request.error.code", "UNKNOWN_MODEL")

	s.daemon.Browser.Before = func(_ context.Context, call string, _ api.Device) error {
		return map[string]error{"boot": errors.New("no boot")}[call]
	}
	u.await(u.ask(`{"platform": "browser"}`), "failed").has("request.error.code", "PROVISION_FAILED")

	s.user(api.TokenAgent).lease(ios)
	u.await(u.ask(`{"platform": "ios", "timeoutMs": 1}`), "failed").has("request.error.code", "QUEUE_TIMEOUT")
}

func TestAKeyAndAPlaceInTheQueueSurviveARestart(t *testing.T) {
	s := start(t)
	holder, first, second := s.user(api.TokenAgent), s.user(api.TokenAgent), s.user(api.TokenAgent)
	held := holder.lease(ios)
	keyed, unkeyed := first.ask(ios, "Idempotency-Key", "k"), second.ask(ios)
	s.restart()

	must.Equal(t, "the repeat's Location", first.ask(ios, "Idempotency-Key", "k"), keyed)
	first.do("POST", requests, `{"platform": "browser"}`, "Idempotency-Key", "k").fails(409, api.IdempotencyConflict)
	holder.do("DELETE", held, "").is(202)
	lease := first.await(keyed, "granted").at("request.lease.id")
	second.get(unkeyed).is(200).has("request.state", "queued")
	must.Equal(t, "a key is shared by tokens", holder.ask(`{"platform": "browser"}`, "Idempotency-Key", "k") == keyed, false)
	s.restart()

	first.do("POST", requests, ios, "Idempotency-Key", "k").is(201).has("request.lease.id", lease)
	first.do("DELETE", "/v1/leases/"+lease, "").is(202)
	first.do("POST", requests, ios, "Idempotency-Key", "k").fails(409, api.LeaseEnded).has("error.leaseId", lease)
	second.await(unkeyed, "granted")
}

func TestPollingAndCancelling(t *testing.T) {
	s := start(t)
	holder, first, second := s.user(api.TokenAgent), s.user(api.TokenAgent), s.user(api.TokenAgent)
	won := holder.ask(ios)
	lease := holder.await(won, "granted").at("request.lease.id")
	holder.do("DELETE", won, "").fails(409, api.RequestNotCancellable).has("error.leaseId", lease)

	ahead, behind := first.ask(ios), second.ask(ios)
	cursor := second.get(behind+"?wait=0.01").is(200).has("request.queuePosition", "2").at("request.cursor")
	first.do("DELETE", ahead, "").is(204)
	second.get(behind+"?wait=60&after="+cursor).is(200).has("request.queuePosition", "1")
	first.get(ahead).is(200).has("request.state", "cancelled", "request.error", "")
	first.do("DELETE", ahead, "").fails(409, api.RequestNotCancellable).has("error.leaseId", "")

	for _, wait := range []string{"?wait=-1", "?wait=soon", "?wait=NaN"} {
		second.get(requests+"/req_none"+wait).fails(404, api.UnknownLeaseRequest)
		first.get(behind+wait).fails(403, api.Forbidden)
		second.get(behind+wait).fails(400, api.BadRequest)
	}
	second.do("DELETE", requests+"/req_none", "").fails(404, api.UnknownLeaseRequest)
	second.get(requests+"/req_none/events").fails(404, api.UnknownLeaseRequest)
}

func TestARequestsStreamResumesAndEnds(t *testing.T) {
	s := start(t)
	boot := make(chan struct{})
	s.daemon.IOS.Before = func(ctx context.Context, call string, _ api.Device) error {
		if call == "boot" {
			select {
			case <-boot:
			case <-ctx.Done():
			}
		}
		return nil
	}
	u := s.user(api.TokenAgent)
	events := u.ask(ios) + "/events"
	stream := u.follow(events)
	stream.reaches("booting").has("state", "booting", "etaSeconds", "0")
	must.Succeed(t, stream.response.Body.Close())

	stream = u.follow(events, "Last-Event-ID", stream.id)
	close(boot)
	stream.sends("granted").has("lease.platform", "ios")
	stream.sends("")
	u.do("GET", events, "", "Last-Event-ID", stream.id).is(204)
	u.follow(events).sends("granted")
}

func TestSeveralDevicesNamesAndRuns(t *testing.T) {
	s := start(t)
	u := s.user(api.TokenAgent)
	several := u.await(u.ask(`{"platform": "browser", "count": 2, "also": [{"platform": "ios", "device": "Two"}], "runId": "ci"}`), "granted")
	several.has("request.leases.0", several.at("request.lease"), "request.leases.1.platform", "browser", "request.leases.2.device", "Two", "request.leases.3", "")
	u.get("/v1/leases/"+several.at("request.leases.2.id")).is(200).has("lease.platform", "ios")

	const named = `{"platform": "browser", "name": "docs"}`
	kept := u.lease(named)
	u.do("POST", requests, named).is(201).has("request.state", "granted", "request.lease.id", path.Base(kept), "request.lease.name", "docs")

	waiting := u.ask(`{"platform": "ios", "name": "more", "runId": "ci"}`)
	s.user(api.TokenAgent).do("DELETE", "/v1/runs/ci", "").is(200).has("leaseIds", "[]", "requestIds", "[]")
	u.do("DELETE", "/v1/runs/ci", "").is(200).has("requestIds.0", path.Base(waiting))
	u.get("/v1/leases").has("leases.0.id", path.Base(kept), "leases.1", "")
}
