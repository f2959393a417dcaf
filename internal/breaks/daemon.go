package main

// daemonFaults are in what the daemon decides, stores and answers.
var daemonFaults = []fault{
	{
		"a renew at the deadline revives the lease",
		"internal/pool/time.go", "max(l.TTLDeadline, p.graceUntil)", "max(l.TTLDeadline+1, p.graceUntil)",
		"internal/pool", "TestOnlyARenewBeforeTheDeadlineKeepsALease",
	},
	{
		"the time of a renew is not recorded",
		"internal/pool/leases.go", "= ttl, p.now, p.now+ttl", "= ttl, l.GrantedAt, p.now+ttl",
		"internal/pool", "TestWidthRenewalTimeAndDeadlineAreStoredTogether",
	},
	{
		"a renew is answered but not stored",
		"internal/pool/leases.go", "p.extend(l, cmp.Or(ttl, l.TTLMs))", "p.extend(l, cmp.Or(ttl, l.TTLMs)); clear(p.changes)",
		"internal/pool", "TestWidthRenewalTimeAndDeadlineAreStoredTogether",
	},
	{
		"a plain request gets the longest TTL",
		"internal/pool/leases.go", "cmp.Or(r.TTL, p.settings.Lease.DefaultTTLMs)", "cmp.Or(r.TTL, p.settings.Lease.MaxTTLMs)",
		"internal/pool", "TestTheDefaultTTLServesRequestsAndNeverRenews",
	},
	{
		"a plain renew falls back to the default TTL",
		"internal/pool/leases.go", "cmp.Or(ttl, l.TTLMs)", "cmp.Or(ttl, p.settings.Lease.DefaultTTLMs)",
		"internal/pool", "TestTheDefaultTTLServesRequestsAndNeverRenews",
	},
	{
		"the TTL that a renew names is forgotten by the next",
		"internal/pool/leases.go", "= ttl, p.now, p.now+ttl", "= cmp.Or(l.TTLMs, ttl), p.now, p.now+ttl",
		"internal/pool", "TestTheDefaultTTLServesRequestsAndNeverRenews",
	},
	{
		"an overlong request is cut down to the cap",
		"internal/pool/requests.go", "if err := p.settings.CheckTTL(ask.TTL)", "ask.TTL = min(ask.TTL, p.settings.Lease.MaxTTLMs); if err := p.settings.CheckTTL(ask.TTL)",
		"internal/pool", "TestATTLOverTheCapIsRefusedAndNeverClamped",
	},
	{
		"exactly the cap is refused",
		"internal/pool/leases.go", "ttl > limit", "ttl >= limit",
		"internal/pool", "TestATTLOverTheCapIsRefusedAndNeverClamped",
	},
	{
		"a stranger's overlong renew is told of the cap",
		"internal/pool/leases.go", "if api.CodeOf(err) != api.Forbidden {", "{",
		"internal/pool", "TestATTLOverTheCapIsRefusedAndNeverClamped",
	},
	{
		"a gateway passes on a request over its own cap",
		"internal/fleet/admit.go", "settings.CheckTTL(a.ask.TTL)", "settings.CheckTTL(0)",
		"internal/fleet", "TestAGatewaysOwnTTLSettingsHoldOnItsWorkers",
	},
	{
		"a gateway passes on a renew over its own cap",
		"internal/fleet/leases.go", "CheckTTL(in.TTLMs)", "CheckTTL(0)",
		"internal/fleet", "TestAGatewaysOwnTTLSettingsHoldOnItsWorkers",
	},
	{
		"a gateway leaves the default TTL to the worker",
		"internal/fleet/attempts.go", "cmp.Or(e.TTL, e.DefaultTTL)", "cmp.Or(e.TTL)",
		"internal/fleet", "TestAGatewaysOwnTTLSettingsHoldOnItsWorkers",
	},
	{
		"a lowered cap narrows a lease at its next renew",
		"internal/pool/leases.go", "cmp.Or(ttl, l.TTLMs)", "min(cmp.Or(ttl, l.TTLMs), p.settings.Lease.MaxTTLMs)",
		"internal/pool", "TestLoweringTheCapShortensNoLease",
	},
	{
		"hanging up releases the caller's leases",
		"internal/service/session.go", "s.setSubscription(nil)", "s.setSubscription(nil); mine, _ := Do(context.Background(), s, api.OpLeases, api.None{})\nfor _, l := range mine.Leases { Do(context.Background(), s, api.OpRelease, api.LeaseID{LeaseID: l.ID}) }",
		"internal/socket", "TestClosingAConnectionCancelsItsWaitButEndsNoLease",
	},
	{
		"a stop releases every lease",
		"internal/pool/pool.go", "p.draining = true", "p.draining = true; p.ReleaseAll()",
		"internal/pool", "TestARestartKeepsDeadlinesAndSweepsNothing",
	},
	{
		"a start releases the leases that it finds",
		"internal/pool/pool.go", "Restart() {", "Restart() { p.ReleaseAll()",
		"internal/pool", "TestARestartKeepsDeadlinesAndSweepsNothing",
	},
	{
		"a start gives each lease a new deadline",
		"internal/pool/pool.go", "Restart() {", "Restart() { for _, l := range p.leases { p.extend(l, l.TTLMs) }",
		"internal/pool", "TestARestartKeepsDeadlinesAndSweepsNothing",
	},
	{
		"a start spares a lease that is overdue",
		"internal/pool/time.go", "if slept > 0 {", "if slept > 0 || mayHaveGoneBack {",
		"internal/pool", "TestARestartKeepsDeadlinesAndSweepsNothing",
	},
	{
		"the owner's other connections miss a release",
		"internal/service/session.go", " && s.releasing[push.LeaseID]", "",
		"internal/socket", "TestPushesReachEveryConnectionOfTheOwnerButTheOneThatReleases",
	},
	{
		"a connection is told of its own release",
		"internal/service/session.go", "s.releasing[id] = true", "s.releasing[id] = false",
		"internal/socket", "TestPushesReachEveryConnectionOfTheOwnerButTheOneThatReleases",
	},
	{
		"the owner is not told that its device is back",
		"internal/pool/health.go", "p.push(d.lease, api.PushDeviceRecovered", "// ",
		"internal/pool", "TestACrashedDeviceComesBackUnderItsLease",
	},
	{
		"releasing everything is logged as an ordinary release",
		"internal/pool/leases.go", "api.ReasonKilled", "api.ReasonExplicit",
		"internal/pool", "TestReleasesSayWhetherTheyWereExplicitOrKilled",
	},
	{
		"anybody may renew or release any lease",
		"internal/pool/leases.go", "if !caller.Owns(l.OwnerID) {", "if false {",
		"internal/pool", "TestOnlyItsOwnerOrAnAdminActsOnALease",
	},
	{
		"the previous protocol is welcomed",
		"internal/service/session.go", "theirs.Max < ours.Min", "theirs.Max < ours.Min-1",
		"internal/socket", "TestAnOlderProtocolIsRefusedButCanStillStopTheDaemon",
	},
	{
		"an outdated client cannot stop the daemon",
		"internal/service/service.go", "case name == api.OpStop.Name:", "case name == api.OpStop.Name && c.mismatch == nil:",
		"internal/socket", "TestAnOlderProtocolIsRefusedButCanStillStopTheDaemon",
	},
	{
		"heartbeats are answered",
		"internal/service/service.go", "case s.operations[name] == nil:", `case name == "lease.heartbeat": return api.None{}, nil; case s.operations[name] == nil:`,
		"internal/socket", "TestHeartbeatsAndLeaseModesAreGone",
	},
	{
		"a request's mode is ignored",
		"internal/service/service.go", "(op.Strict)", "(false)",
		"internal/socket", "TestHeartbeatsAndLeaseModesAreGone",
	},
	{
		"the default TTL may be zero",
		"internal/config/keys.go", `"defaultTtlMs" default:"900000" exclusiveMinimum`, `"defaultTtlMs" default:"900000" minimum`,
		"internal/config", "TestABadValueNamesItsKey",
	},
	{
		"the default TTL may be over the cap",
		"internal/config/load.go", "config.Lease.DefaultTTLMs > config.Lease.MaxTTLMs", "false",
		"internal/config", "TestABadValueNamesItsKey",
	},
	{
		"a start on a bad config uses the defaults",
		"internal/config/live.go", "return nil, inFile(err, path)", `config, _, _ = Parse([]byte("{}"), m)`,
		"internal/config", "TestABadValueNamesItsKey",
	},
	{
		"a retired key sets the default TTL",
		"internal/config/load.go", "case property == nil:", `case property == nil: if name == "detachedTtlMs" { tree["defaultTtlMs"] = value }`,
		"internal/config", "TestRetiredKeysWarnAndCarryNothingOver",
	},
	{
		"a retired key draws no warning",
		"internal/config/load.go", "case property == nil:", `case name == "heartbeatIntervalMs": case property == nil:`,
		"internal/config", "TestRetiredKeysWarnAndCarryNothingOver",
	},
	{
		"an import keeps a negative TTL",
		"internal/importer/importer.go", "ttl <= 0", "ttl == 0",
		"internal/importer", "FuzzState",
	},
	{
		"an import takes a renewal time of zero for none",
		"internal/importer/importer.go", "number(l.LastRenewedAt, l.GrantedAt)", "cmp.Or(number(l.LastRenewedAt, 0), l.GrantedAt)",
		"e2e", "TestImportKeepsLeasesAndTokensOnceEvenWithoutTheTools",
	},
	{
		"HTTP shows the default TTL for every lease",
		"internal/httpapi/shapes.go", "TTLMs: lease.TTLMs", "TTLMs: 900_000",
		"internal/httpapi", "TestALeaseKeepsItsWidthAcrossARestart",
	},
	{
		"an HTTP renew with no body names the default TTL",
		"internal/httpapi/leases.go", "TakeNotices: true", "TakeNotices: true, TTLMs: 900_000",
		"internal/httpapi", "TestALeaseKeepsItsWidthAcrossARestart",
	},
	{
		"an HTTP request that may download escapes the cap",
		"internal/service/requests.go", "in.IdempotencyKey = cmp.Or(", "if in.AllowDownload { in.TTLMs = 0 }; in.IdempotencyKey = cmp.Or(",
		"internal/httpapi", "TestTheTTLCapIsABadRequestOnBothRoutes",
	},
	{
		"an HTTP request that may download waits for its answer",
		"internal/service/requests.go", " && !in.AllowDownload", "",
		"internal/httpapi", "TestLaterFailuresShowOnTheRequest",
	},
	{
		"an HTTP renew reports the end of a lease as a notice",
		"internal/httpapi/leases.go", "return answer(out, err)", `if api.CodeOf(err) == api.UnknownLease { out.Notices, err = []noticeView{{Event: "lease_lost"}}, nil }; return answer(out, err)`,
		"internal/httpapi", "TestNoticesSurviveARestartAndNeverHoldTheEnd",
	},
}
