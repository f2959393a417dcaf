package api

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Code names a kind of failure. Codes are contract; the wording of messages is not.
type Code string

// The error codes.
const (
	BadFrame                   Code = "BAD_FRAME"
	BadRequest                 Code = "BAD_REQUEST"
	Usage                      Code = "USAGE"
	UnknownRequest             Code = "UNKNOWN_REQUEST"
	HandshakeRequired          Code = "HANDSHAKE_REQUIRED"
	ProtocolVersionUnsupported Code = "PROTOCOL_VERSION_UNSUPPORTED"
	AdminAuthenticationFailed  Code = "ADMIN_AUTHENTICATION_FAILED"
	Forbidden                  Code = "FORBIDDEN"
	DaemonStopping             Code = "DAEMON_STOPPING"
	DaemonStartupFailed        Code = "DAEMON_STARTUP_FAILED"
	DaemonConnectionLost       Code = "DAEMON_CONNECTION_LOST"
	StorageFailed              Code = "STORAGE_FAILED"
	NoCapacity                 Code = "NO_CAPACITY"
	QueueTimeout               Code = "QUEUE_TIMEOUT"
	Cancelled                  Code = "CANCELLED"
	RequesterAlreadyLeased     Code = "REQUESTER_ALREADY_LEASED"
	IdempotencyConflict        Code = "IDEMPOTENCY_CONFLICT"
	LeaseEnded                 Code = "LEASE_ENDED"
	UnknownLease               Code = "UNKNOWN_LEASE"
	NoDriver                   Code = "NO_DRIVER"
	RuntimeMissing             Code = "RUNTIME_MISSING"
	UnknownModel               Code = "UNKNOWN_MODEL"
	InsufficientDiskSpace      Code = "INSUFFICIENT_DISK_SPACE"
	LicenseNotAccepted         Code = "LICENSE_NOT_ACCEPTED"
	DownloadTimeout            Code = "DOWNLOAD_TIMEOUT"
	ProvisionFailed            Code = "PROVISION_FAILED"
	PassthroughRefused         Code = "PASSTHROUGH_REFUSED"
	UnknownPassthroughTool     Code = "UNKNOWN_PASSTHROUGH_TOOL"
	ServiceFailed              Code = "SERVICE_FAILED"
	Unauthenticated            Code = "UNAUTHENTICATED"
	UnknownLeaseRequest        Code = "UNKNOWN_LEASE_REQUEST"
	RequestNotCancellable      Code = "REQUEST_NOT_CANCELLABLE"
	UnknownBaseline            Code = "UNKNOWN_BASELINE"
	BaselineMismatch           Code = "BASELINE_MISMATCH"
	BaselineStale              Code = "BASELINE_STALE"
	BaselineSaveFailed         Code = "BASELINE_SAVE_FAILED"
	SessionClosed              Code = "SESSION_CLOSED"
	NoLease                    Code = "NO_LEASE"
	ExecTimeout                Code = "EXEC_TIMEOUT"
	SetupRefused               Code = "SETUP_REFUSED"
	SetupMCPFailed             Code = "SETUP_MCP_FAILED"
	WorkerUnreachable          Code = "WORKER_UNREACHABLE"
	FleetUnavailable           Code = "FLEET_UNAVAILABLE"
	UnknownWorker              Code = "UNKNOWN_WORKER"
	WorkerConnected            Code = "WORKER_CONNECTED"
	CapabilityMissing          Code = "CAPABILITY_MISSING"
	UnsupportedInGatewayMode   Code = "UNSUPPORTED_IN_GATEWAY_MODE"
	UnsupportedInWorkerMode    Code = "UNSUPPORTED_IN_WORKER_MODE"
	RemoteUnreachable          Code = "REMOTE_UNREACHABLE"
	UnknownRemote              Code = "UNKNOWN_REMOTE"
	TunnelRefused              Code = "TUNNEL_REFUSED"
	Internal                   Code = "INTERNAL"
)

// ExitLeaseLost is the exit status of a holder whose lease ended under it. It has no code.
const ExitLeaseLost = 14

var errorTable = map[Code]struct {
	exit, http int
	meaning    string
}{
	BadFrame:                   {2, 400, "A message on a connection is unreadable, or over 1 MiB."},
	BadRequest:                 {2, 400, "An input is missing, malformed or past a limit."},
	Usage:                      {2, 400, "The command line is mistaken."},
	UnknownRequest:             {2, 400, "There is no such operation or route."},
	HandshakeRequired:          {1, 400, "A connection's first call was not hello."},
	ProtocolVersionUnsupported: {1, 400, "The client and the daemon share no version of the protocol."},
	AdminAuthenticationFailed:  {1, 401, "The socket's credential is neither admin.token nor an operator's or viewer's token."},
	Forbidden:                  {1, 403, "The caller's role does not allow this, or the lease or request is somebody else's."},
	DaemonStopping:             {1, 503, "The daemon is stopping, or its listener is moving. Leases stand."},
	DaemonStartupFailed:        {1, 503, "The daemon or gateway could not start."},
	DaemonConnectionLost:       {1, 503, "The connection failed or fell silent, so the call's outcome is unknown."},
	StorageFailed:              {1, 507, "The database could not be written, and on a full disk the call changed nothing."},
	NoCapacity:                 {11, 503, "The request would have had to queue, found the queue full, or could never fit."},
	QueueTimeout:               {10, 500, "No device came free within the request's timeout."},
	Cancelled:                  {1, 499, "The request was cancelled before its grant."},
	RequesterAlreadyLeased:     {13, 409, "The requester already holds, or waits for, all that it may."},
	IdempotencyConflict:        {2, 409, "The idempotency key was used for a different request."},
	LeaseEnded:                 {13, 409, "The lease that this key won, or that this command ran under, has ended."},
	UnknownLease:               {1, 404, "The lease has ended, never existed, or is not the caller's to see."},
	NoDriver:                   {12, 422, "The platform is not available on this machine."},
	RuntimeMissing:             {12, 422, "No installed runtime or system image fits the request."},
	UnknownModel:               {12, 422, "The platform has no such model, or none of that class."},
	InsufficientDiskSpace:      {12, 422, "The volume has too little room for the device or the download."},
	LicenseNotAccepted:         {12, 422, "A download needs an Android SDK licence that has not been accepted."},
	DownloadTimeout:            {10, 504, "A download took longer than downloads.timeoutMs."},
	ProvisionFailed:            {1, 500, "The device could not be made or booted."},
	PassthroughRefused:         {2, 422, "The fence refused a call of a platform's tool."},
	UnknownPassthroughTool:     {2, 422, "The lease's platform has no such tool."},
	ServiceFailed:              {1, 500, "The launchd or systemd service could not be installed or removed."},
	Unauthenticated:            {1, 401, "The token or sign-in is missing, unknown, revoked or expired."},
	UnknownLeaseRequest:        {1, 404, "The request never existed, or ended over a day ago."},
	RequestNotCancellable:      {1, 409, "The request has been granted, or has ended."},
	UnknownBaseline:            {12, 404, "There is no baseline of that name."},
	BaselineMismatch:           {12, 422, "The request asks for another kind of device than its baseline is."},
	BaselineStale:              {12, 422, "The baseline no longer works with what is installed."},
	BaselineSaveFailed:         {1, 500, "The device was not saved as a baseline."},
	SessionClosed:              {1, 503, "The MCP server is shutting down."},
	NoLease:                    {1, 404, "The MCP server holds no lease that fits the call."},
	ExecTimeout:                {10, 504, "A command of run_on_device was stopped at its timeout."},
	SetupRefused:               {2, 409, "Setup found no coding agent, or could not safely change one of its files."},
	SetupMCPFailed:             {1, 500, "Setup could not add the MCP server to a coding agent's settings."},
	WorkerUnreachable:          {1, 503, "The gateway cannot reach the worker. Its leases stand until their deadlines."},
	FleetUnavailable:           {1, 503, "The gateway cannot reach a majority of its cluster, so the call's outcome is unknown."},
	UnknownWorker:              {12, 404, "The fleet has no worker of that id or label."},
	WorkerConnected:            {2, 409, "A worker cannot be removed while it is connected."},
	CapabilityMissing:          {12, 422, "No machine has the tags that the request requires."},
	UnsupportedInGatewayMode:   {2, 501, "This needs a machine with devices, and was asked of a gateway."},
	UnsupportedInWorkerMode:    {2, 501, "This needs a gateway, and was asked of a machine with devices."},
	RemoteUnreachable:          {1, 503, "No connection could be made to the remote."},
	UnknownRemote:              {2, 404, "No remote is saved under that name."},
	TunnelRefused:              {1, 422, "The device's machine will not make that connection or listener for a tunnel."},
	Internal:                   {1, 500, "Anything else. The daemon's log may say more."},
}

// Codes lists every code, in alphabetical order.
func Codes() []Code { return slices.Sorted(maps.Keys(errorTable)) }

// Meaning says in one line what c stands for. An unknown code counts as Internal.
func (c Code) Meaning() string { return errorTable[c.known()].meaning }

// ExitCode is the command line's exit status for c. An unknown code counts as Internal.
func (c Code) ExitCode() int { return errorTable[c.known()].exit }

// HTTPStatus is the HTTP status for c. An unknown code counts as Internal.
func (c Code) HTTPStatus() int { return errorTable[c.known()].http }

func (c Code) known() Code {
	if _, ok := errorTable[c]; ok {
		return c
	}
	return Internal
}

// Fields holds the details of an error or the payload of an event.
type Fields map[string]any

// Error is a failure as it crosses the wire. Its message names the cause and the remedy.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Details Fields `json:"details"`
}

// Errorf makes an error without details.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...), Details: Fields{}}
}

// With sets the error's details and returns it.
func (e *Error) With(details Fields) *Error {
	e.Details = details
	return e
}

func (e *Error) Error() string { return e.Message }

// AsError finds the Error in err's chain, or reports err as Internal.
func AsError(err error) *Error {
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded
	}
	return Errorf(Internal, "%v", err)
}

// CodeOf is err's code, or "" for nil.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	return AsError(err).Code
}

// StaleBaseline is the error for a baseline that can no longer be used.
func StaleBaseline(name, cause string) *Error {
	return Errorf(BaselineStale, "baseline %s can no longer be used: %s; undo that, or lease a device with --prepare and run `simlock baseline save %s` again",
		name, cause, name).With(Fields{"baseline": name})
}
