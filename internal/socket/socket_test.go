package socket_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/client"
	"github.com/simlock/simlock/internal/daemon/daemontest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestTheHandshakeComesFirstAndARefusalClosesTheConnection(t *testing.T) {
	d := daemontest.Start(t, "{}")
	for frame, code := range map[[2]string]string{
		{"status.get", "{}"}:               "HANDSHAKE_REQUIRED",
		{"hello", "null"}:                  "BAD_REQUEST",
		{"hello", `{"clientVersion":"1"}`}: "BAD_REQUEST",
		{"hello", `{"clientVersion":"1","protocolVersion":4,"credential":"slk_wrong"}`}: "ADMIN_AUTHENTICATION_FAILED",
	} {
		w := dial(t, d)
		w.call(frame[0], frame[1]).has(code, `"details":{}`)
		w.isClosed()
	}
	dial(t, d).call("hello", `{"clientVersion":"1","protocolVersion":1,"protocolRange":{"min":3,"max":9}}`).has(`"protocolVersion":4`, `"role":"agent"`)
}

func TestAnOlderProtocolIsRefusedButCanStillStopTheDaemon(t *testing.T) {
	d := daemontest.Start(t, "{}")
	agent, admin := dial(t, d), dial(t, d)
	agent.call("hello", hello(d, "ana", 3)).has("PROTOCOL_VERSION_UNSUPPORTED", `"client":{"min":3,"max":3}`, `"daemon":{"min":4,"max":4}`, "daemonVersion")
	agent.call("status.get", "{}").has("PROTOCOL_VERSION_UNSUPPORTED")
	agent.call("daemon.stop", "{}").has("FORBIDDEN")
	admin.call("hello", hello(d, "admin", 3)).has("PROTOCOL_VERSION_UNSUPPORTED")
	admin.call("daemon.stop", "7").has(`"stopping":true`)
	admin.isClosed()
}

func TestHeartbeatsAndLeaseModesAreGone(t *testing.T) {
	w := greet(t, daemontest.Start(t, "{}"), "ana")
	w.call("lease.heartbeat", "{}").has("UNKNOWN_REQUEST")
	w.call("hello", "{}").has("UNKNOWN_REQUEST")
	w.call("lease.request", `{"platform":"ios","model":"One","mode":"held"}`).has("BAD_REQUEST", "mode: unknown key", "deviceMode")
	w.call("lease.request", `{"platform":"ios","model":"One","deviceMode":"slim"}`).has(`"ok":true`).lacks(`"mode"`)
}

func TestABadFrameIsExplainedAndTheConnectionGoesOn(t *testing.T) {
	d := daemontest.Start(t, "{}")
	w := dial(t, d)
	for _, line := range []string{"hello", "[]", "null", `{"id":true,"type":"hello"}`, `{"id":null,"type":"hello"}`, `{"id":1,"type":7}`, `{"type":"hello"}`} {
		w.send("\n \r\n" + line)
		w.answer().has(`"id":null`, "BAD_FRAME", "such as")
	}
	w.call("hello", hello(d, "ana", 4)).has(`"ok":true`)

	if _, err := w.Write([]byte(strings.Repeat("x", api.MaxFrameBytes+8192))); err != nil {
		t.Fatal(err)
	}
	w.answer().has("BAD_FRAME", "limit of 1 MiB") // Before the line has ended.
	w.send("the rest of it\n" + `{"id":"text","type":"status.get","other":1}`)
	w.answer().has(`"id":"text"`, `"ok":true`)
}

func TestInputIsCheckedAgainstItsDeclaration(t *testing.T) {
	w := greet(t, daemontest.Start(t, "{}"), "ana")
	for payload, problem := range map[string]string{
		`{}`:                                      "platform",
		`[]`:                                      "expected an object",
		`{"platform":"palm"}`:                     "platform: expected value to be one of",
		`{"platform":"ios","ttlMs":0}`:            "ttlMs: expected number > 0",
		`{"platform":"ios","ttlMs":"1h"}`:         "ttlMs: expected number",
		`{"platform":"ios","ttlMs":null}`:         "ttlMs: expected a value",
		`{"platform":"ios","ttlMs":14400000.5}`:   "exceeds the limit of 4h",
		`{"platform":"ios","model":""}`:           "model: expected length >= 1",
		`{"platform":"ios","imageTag":"default"}`: "only android",
		`{"platform":"ios","requesterId":"` + strings.Repeat("n", 257) + `"}`: "requesterId: expected length <= 256",
	} {
		w.call("lease.request", payload).has("BAD_REQUEST", problem)
	}
	lease := w.call("lease.request", `{"platform":"ios","ttlMs":60000.5,"timeoutMs":1e300}`).lease()
	w.call("lease.renew", `{"leaseId":"`+lease.ID+`","TTLMS":-1,"unknown":1}`).has(`"ttlMs":60000.5`)
}

func TestRefusalsComeInProtocolOrder(t *testing.T) {
	w := greet(t, daemontest.Start(t, onlyOne), "ana")
	w.call("lease.request", anIPhone).lease()
	w.call("lease.request", `{"platform":"android","ttlMs":1e9}`).has("BAD_REQUEST")
	w.call("lease.request", `{"platform":"android"}`).has("REQUESTER_ALREADY_LEASED", "existingLeaseId")
	w.call("lease.request", `{"platform":"android","requesterId":"b","noWait":true}`).has("NO_DRIVER")
	w.call("lease.request", `{"platform":"ios","model":"Ten","requesterId":"b","noWait":true}`).has("UNKNOWN_MODEL", "nearest")
	w.call("lease.request", `{"platform":"ios","requesterId":"b","noWait":true}`).has("NO_CAPACITY")
}

func TestAgentsAreKeptToTheirOwnLeasesAndOperations(t *testing.T) {
	d := daemontest.Start(t, "{}")
	lease := `{"leaseId":"` + greet(t, d, "ana").call("lease.request", anIPhone).lease().ID + `"}`
	bob, admin := greet(t, d, "bob"), greet(t, d, "admin")
	for _, name := range []string{"lease.renew", "device.screenshot", "lease.release"} {
		bob.call(name, lease).has("FORBIDDEN")
		admin.call(name, lease).has(`"ok":true`)
	}
	const anything = `{"role":"agent","id":"tok_none","fix":true}`
	for _, name := range []string{
		"lease.release-all", "list.get", "cleanup.run", "nuke.run", "config.get", "doctor.run",
		"events.replay", "events.subscribe", "events.unsubscribe", "token.create", "token.list", "token.revoke",
	} {
		bob.call(name, anything).has("FORBIDDEN")
		admin.call(name, anything).has(`"ok":true`).lacks("null")
	}
}

func TestPushesReachEveryConnectionOfTheOwnerButTheOneThatReleases(t *testing.T) {
	d := daemontest.Start(t, `{"capacity": {"strategy": "fixed"}}`)
	first, second, stranger, admin := greet(t, d, "ana"), greet(t, d, "ana"), greet(t, d, "bob"), greet(t, d, "admin")
	lease := first.call("lease.request", anIPhone).lease()
	d.IOS.Crash(lease.DeviceID)
	for _, w := range []*wire{first, second} {
		w.next().has(`"push":"device-unhealthy"`, lease.ID, `"reason":"crashed"`)
		w.next().has(`"push":"device-recovered"`, lease.DeviceID, `"attempts":1`)
	}
	first.call("lease.release", `{"leaseId":"`+lease.ID+`"}`).has(`"ok":true`)
	first.heard().lacks("lease-lost")
	second.heard().has("lease-lost", lease.ID, `"reason":"explicit"`)

	admin.call("lease.request", anIPhone).lease()
	first.call("lease.request", anIPhone).lease()
	admin.call("lease.release-all", "{}").has(`"ok":true`)
	first.heard().has("lease-lost", `"reason":"killed"`)
	admin.heard().lacks("lease-lost")
	stranger.heard().lacks("push")
}

func TestClosingAConnectionCancelsItsWaitButEndsNoLease(t *testing.T) {
	d := daemontest.Start(t, onlyOne)
	holder, waiter, admin := greet(t, d, "ana"), greet(t, d, "bob"), greet(t, d, "admin")
	lease := holder.call("lease.request", anIPhone).lease()
	admin.call("events.subscribe", "{}").has("sub_1")
	waiter.send(`{"id":"mine","type":"lease.request","payload":` + anIPhone + `}`)
	waiter.next().has(`"requestId":"mine"`, `"stage":"queued"`, `"queuePosition":1`, `"heldBy":["ana"]`)
	_, _ = holder.Close(), waiter.Close()
	for !strings.Contains(admin.next().text, `"reason":"cancelled"`) {
	}
	d.Restart()
	greet(t, d, "ana").call("lease.renew", `{"leaseId":"`+lease.ID+`"}`).has(`"ok":true`)
}

func TestAClientThatHasFinishedSendingStillGetsItsAnswers(t *testing.T) {
	d := daemontest.Start(t, "{}")
	w := dial(t, d)
	_, _ = fmt.Fprintf(w, `{"id":1,"type":"hello","payload":%s}`+"\n"+`{"id":2,"type":"status.get"}`, hello(d, "ana", 4))
	_ = w.Conn.(*net.UnixConn).CloseWrite()
	w.answer().has(`"id":1`)
	w.answer().has(`"id":2`, "queueDepth")
}

func TestAPlainClientSeesNothingThatItCannotParse(t *testing.T) {
	d := daemontest.Start(t, `{"warmPool": {"enabled": false}}`)
	modern := d.Connect("ana")
	if _, err := modern.Request(t.Context(), api.LeaseRequest{Want: api.Want{Platform: api.Browser}}, nil); err != nil {
		t.Fatal(err)
	}
	w := greet(t, d, "admin")
	w.call("lease.request", anIPhone).lease()
	w.call("list.get", "{}").has(`"platform":"ios"`, `"driverData":{}`).lacks("browser")
	w.call("catalog.get", "{}").has(`"platform":"ios"`).lacks(`"platform":"browser"`)
	w.call("status.get", "{}").has(`"spec":{"platform":"ios"`, `"android":{`, `"global":{`).lacks(`"spec":{"platform":"browser"`)
	w.call("doctor.run", "{}").has(`"findings":[]`)
	if status, _ := client.Call(t.Context(), modern, api.OpStatus, api.None{}); len(status.Devices) != 2 {
		t.Errorf("a client with extensions sees %d devices, want 2", len(status.Devices))
	}
}

func TestASlowSubscriberHoldsNobodyUpAndMissesNothing(t *testing.T) {
	d := daemontest.Start(t, "{}")
	slow, busy := greet(t, d, "admin"), greet(t, d, "ana")
	renew := `{"id":1,"type":"lease.renew","payload":{"leaseId":"` + busy.call("lease.request", anIPhone).lease().ID + `"}}` + "\n"
	slow.send(`{"id":1,"type":"events.subscribe","payload":{"afterSeq":0}}`)
	const renews = 3000 // Their events are far more than the socket buffers.
	go func() { _, _ = busy.Write([]byte(strings.Repeat(renew, renews))) }()
	for range renews {
		busy.answer().has(`"ok":true`)
	}
	for seq, seen := 1, 0; seen < renews; {
		if r := slow.next(); strings.HasPrefix(r.text, `{"push"`) {
			r.has(fmt.Sprintf(`"seq":%d,`, seq))
			seq, seen = seq+1, seen+strings.Count(r.text, "lease.renewed")
		}
	}
}
