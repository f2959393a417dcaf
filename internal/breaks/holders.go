package main

// holderFaults are in what keeps a lease alive: the Go client, the command line and the MCP server.
var holderFaults = []fault{
	{
		"a holder renews at half the TTL",
		"client/renewal.go", "Duration()/3", "Duration()/2",
		"client", "TestAHolderRenewsEveryThirdOfTheLeasesOwnTTLFromWhenItSent",
	},
	{
		"a holder's renew names a TTL",
		"client/renewal.go", "LeaseID: all[i].Lease.ID", "LeaseID: all[i].Lease.ID, TTLMs: all[i].Lease.TTLMs",
		"client", "TestAHolderRenewsEveryThirdOfTheLeasesOwnTTLFromWhenItSent",
	},
	{
		"a holder trusts the daemon's clock",
		"client/renewal.go", "r.confirmed.Add(r.Grant().Lease.TTLMs.Duration())", "r.Grant().Lease.TTLDeadline.Time()",
		"client", "TestAHolderThatCannotConfirmItsLeaseGivesUpAfterOneLastTry",
	},
	{
		"a holder counts from when the answer came",
		"client/renewal.go", "a.number, a.sentAt, nil", "a.number, time.Now(), nil",
		"client", "TestASlowAnswerDoesNotLengthenWhatAHolderCountsOn",
	},
	{
		"a late answer overwrites a newer one",
		"client/renewal.go", "a.number < r.answered || ", "",
		"client", "TestTheNewestAnswerWins",
	},
	{
		"a stopped holder goes on reporting",
		"client/renewal.go", "if r.ctx.Err() == nil {", "{",
		"client", "TestAHolderThatIsStoppedDropsTheNewsThatItHasYetToReport",
	},
	{
		"one failed renew ends a holder",
		"client/renewal.go", "code == api.UnknownLease || code == api.Forbidden", "code == api.UnknownLease || code == api.StorageFailed",
		"client", "TestAFailedRenewIsRetriedSoonerAsTheDeadlineNears",
	},
	{
		"a holder keeps renewing a lease that is gone",
		"client/renewal.go", "code == api.UnknownLease || code == api.Forbidden", "code == api.Forbidden",
		"client", "TestAnUnknownLeaseEndsAHolderAsAPushDoes",
	},
	{
		"a holder takes a dead connection for the end of its lease",
		"client/renewal.go", "now.state == Disposed && r.reconnects()", "now.state == Disposed",
		"client", "TestALostConnectionIsNeverALostLease",
	},
	{
		"SIGTERM kills the command with its lease in hand",
		"internal/cli/signals.go", "listen(syscall.SIGINT, syscall.SIGTERM)", "listen(syscall.SIGINT)",
		"e2e", "TestAHolderReleasesWhenToldToStop",
	},
	{
		"the command outlives its parent",
		"internal/cli/lease.go", "proc.Find(os.Getppid())", "proc.Find(os.Getpid())",
		"e2e", "TestAHolderReleasesWhenItsParentDies",
	},
	{
		"a renew in flight reports the dead connection too",
		"client/renewal.go", "case connectionLost(a.err):", "case false:",
		"client", "TestALostConnectionIsNeverALostLease",
	},
	{
		"a dead connection is reported with the grant's deadline",
		"client/renewal.go", "r.grant = a.grant", "r.grant.Lease.TTLMs = a.grant.Lease.TTLMs",
		"client", "TestALostConnectionIsNeverALostLease",
	},
	{
		"a dead connection exits as a lost lease does",
		"internal/cli/lease.go", "return holder.Err()", "a.fail(holder.Err()); return exit(api.ExitLeaseLost)",
		"e2e", "TestAHolderThatLosesItsDaemonNamesTheCurrentDeadlineOnce",
	},
	{
		"status gives the grant as the last renew",
		"internal/cli/status.go", "l.LastRenewedAt", "l.GrantedAt",
		"e2e", "TestADetachedLeaseIsShownRenewedAndReleased",
	},
	{
		"MCP drops the TTL that was asked for",
		"internal/mcpserver/lease.go", "request := in.LeaseRequest", "request := in.LeaseRequest; request.TTLMs = 0",
		"internal/mcpserver", "TestALeaseHasTheTTLAskedForAndIsRenewedWithNoToolCall",
	},
	{
		"MCP does not renew",
		"internal/mcpserver/lease.go", "return grant, p.keep(holder, opened)", "defer holder.Close(); return grant, p.keep(holder, opened)",
		"internal/mcpserver", "TestALeaseHasTheTTLAskedForAndIsRenewedWithNoToolCall",
	},
	{
		"MCP forgets its leases when the daemon goes away",
		"internal/mcpserver/notify.go", "p.announce(notice.Kind, notice.LeasePush)", "if notice.Kind == client.NoticeDisconnected { p.leases = nil }; p.announce(notice.Kind, notice.LeasePush)",
		"internal/mcpserver", "TestALeaseIsKeptAcrossARestartByATimerThatNeverLaunches",
	},
	{
		"MCP starts a daemon in order to renew",
		"internal/mcpserver/place.go", "Redial: daemon.Dial", "Redial: daemon.Start",
		"internal/mcpserver", "TestALeaseIsKeptAcrossARestartByATimerThatNeverLaunches",
	},
	{
		"MCP relays a crash twice",
		"internal/mcpserver/notify.go", "p.held(push.LeaseID) == nil", "true",
		"internal/mcpserver", "TestPushesAreRelayedOnceAndFromANewConnectionToo",
	},
	{
		"MCP hears of no crash once it has reconnected",
		"client/replay.go", "func (s *socket) hear(kind string, payload json.RawMessage) {", "func (s *socket) hear(kind string, payload json.RawMessage) { if s.catchingUp && kind == api.PushDeviceUnhealthy { return }",
		"internal/mcpserver", "TestPushesAreRelayedOnceAndFromANewConnectionToo",
	},
	{
		"MCP renews while it releases",
		"internal/mcpserver/release.go", "holder.Close()", "",
		"internal/mcpserver", "TestNoRenewIsSentWhileAReleaseIsOnItsWay",
	},
	{
		"MCP gives up a lease whose release failed",
		"internal/mcpserver/release.go", `api.Code{"", `, `api.Code{"", api.StorageFailed, `,
		"internal/mcpserver", "TestRenewingResumesAfterAReleaseThatFailsForNow",
	},
	{
		"MCP takes up a lease that was lost during its release",
		"internal/mcpserver/release.go", "p.find(g.Lease.ID) == nil", "err == nil",
		"internal/mcpserver", "TestRenewingDoesNotResumeForALeaseLostDuringItsRelease",
	},
	{
		"MCP reports the agent's own release as a loss",
		"internal/mcpserver/release.go", "p.forget(in.LeaseID, api.ReasonExplicit)", "p.forget(in.LeaseID, api.ReasonExplicit); p.announce(api.PushLeaseLost, api.LeasePush{LeaseID: in.LeaseID})",
		"internal/mcpserver", "TestAReleaseIsNotAnnounced",
	},
	{
		"MCP exits without releasing",
		"internal/mcpserver/session.go", "_ = holder.ReleaseIfConnected(budget)", "holder.Close()",
		"internal/mcpserver", "TestShutdownReleasesEveryLeaseAndEndsAWait",
	},
	{
		"MCP waits without limit to exit",
		"internal/mcpserver/server.go", "context.WithTimeout(context.Background(), shutdownBudget)", "context.WithTimeout(context.Background(), time.Hour)",
		"internal/mcpserver", "TestShutdownGivesUpOnADaemonThatDoesNotAnswer",
	},
	{
		"MCP leaves a grant that crosses with its exit",
		"client/request.go", "err = c.release(callCtx, leaseIDs(grant))", "",
		"internal/mcpserver", "TestAGrantThatLandsDuringShutdownIsReleased",
	},
	{
		"MCP leaves a grant that came just before its exit",
		"internal/mcpserver/held.go", "_ = holder.ReleaseIfConnected(ctx)", "_ = ctx; holder.Close()",
		"internal/mcpserver", "TestAGrantThatIsYetToBeKeptAtShutdownIsReleased",
	},
	{
		"MCP reconnects in order to exit",
		"internal/mcpserver/session.go", "holder.ReleaseIfConnected(budget)", "holder.Release(budget)",
		"internal/mcpserver", "TestShutdownWithNoConnectionNeitherReconnectsNorReleases",
	},
}
