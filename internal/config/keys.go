// Package config reads config.json. Each key is declared once, as a struct field whose tags
// give its default, its rule and its meaning.
package config

import "github.com/simlock/simlock/api"

// Config holds every setting. Treat a loaded one as read-only: a change replaces it whole.
type Config struct {
	Capacity Capacity `json:"capacity"`
	Lease    struct {
		DefaultTTLMs    api.Millis `json:"defaultTtlMs" default:"900000" exclusiveMinimum:"0" doc:"TTL of a request that names none."`
		MaxTTLMs        api.Millis `json:"maxTtlMs" default:"14400000" exclusiveMinimum:"0" doc:"Largest TTL that a request or renew may name."`
		MaxPerRequester int        `json:"maxPerRequester,omitempty" minimum:"1" doc:"Devices that one requester may hold. Default: those of one request."`
		PriorityStepMs  api.Millis `json:"priorityStepMs" default:"60000" minimum:"0" doc:"The wait that one point of priority is worth, which bounds how long it can pass others."`
	} `json:"lease"`
	Idle struct {
		ShutdownAfterMs       api.Millis `json:"shutdownAfterMs" default:"600000" minimum:"0" doc:"Idle time before an unused device is shut down."`
		DeleteAfterMs         api.Millis `json:"deleteAfterMs" default:"3600000" minimum:"0" doc:"Idle time before a shut-down device is deleted."`
		DeleteTemplateAfterMs api.Millis `json:"deleteTemplateAfterMs" default:"1209600000" minimum:"0" doc:"Time without use before a template is deleted."`
	} `json:"idle"`
	DiskPressure struct {
		FreeBytesThreshold float64 `json:"freeBytesThreshold" default:"10737418240" minimum:"0" doc:"With less free space than this on a device volume, idle devices and templates go after idle.shutdownAfterMs."`
	} `json:"diskPressure"`
	MemoryPressure struct {
		Enabled      bool `json:"enabled" default:"true" doc:"Watch the host's available memory while devices run."`
		PauseWarming struct {
			MinAvailablePercent float64 `json:"minAvailablePercent" default:"20" minimum:"0" maximum:"100" doc:"Below this, idle devices are given up."`
		} `json:"pauseWarming"`
		PauseNewDevices struct {
			MinAvailablePercent float64 `json:"minAvailablePercent" default:"10" minimum:"0" maximum:"100" doc:"Below this, no further device starts."`
		} `json:"pauseNewDevices"`
		ClearAfterMs api.Millis `json:"clearAfterMs" default:"60000" minimum:"0" doc:"How long memory must be back before the pause ends."`
	} `json:"memoryPressure"`
	WarmPool struct {
		Enabled            bool             `json:"enabled" default:"true" doc:"Keep booted spares, and clean copies behind them."`
		Learn              bool             `json:"learn" default:"true" doc:"Keep spares of the kinds lately in demand."`
		LearnWindowMs      api.Millis       `json:"learnWindowMs" default:"86400000" minimum:"0" doc:"The longest that demand is remembered. Brief demand is forgotten sooner."`
		Targets            []api.WarmTarget `json:"targets,omitzero" nullable:"false" maxItems:"256" doc:"Kinds that always have spares: platform and count, with optional model, osVersion, imageTag, mode and baseline."`
		MaxConcurrentBoots int              `json:"maxConcurrentBoots" minimum:"1" doc:"Simulators, and likewise emulators, that may boot at once. Default: a quarter of the CPUs, at least 2."`
		Quarantine         struct {
			MaxRetries             int        `json:"maxRetries" default:"3" minimum:"1" doc:"Failed retries of a deletion before the device is reported as stranded. Retries go on."`
			RetryBackoffMs         api.Millis `json:"retryBackoffMs" default:"30000" minimum:"0" doc:"Wait before the first retry."`
			RetryBackoffMultiplier float64    `json:"retryBackoffMultiplier" default:"2" minimum:"1" doc:"Growth of that wait."`
			MaxRetryBackoffMs      api.Millis `json:"maxRetryBackoffMs" default:"300000" minimum:"0" doc:"Ceiling on that wait."`
		} `json:"quarantine"`
	} `json:"warmPool"`
	Health struct {
		Enabled                 bool       `json:"enabled" default:"true" doc:"Restart a leased device that crashes or hangs."`
		ProbeIntervalMs         api.Millis `json:"probeIntervalMs" default:"30000" exclusiveMinimum:"0" doc:"Pause between probes for a hang. A crash is noticed at once."`
		StableObservations      int        `json:"stableObservations" default:"2" minimum:"1" doc:"Unanswered probes before a device counts as hung."`
		MaxRecoveryAttempts     int        `json:"maxRecoveryAttempts" default:"3" minimum:"1" doc:"Restarts tried before the lease ends as device-lost."`
		RecoveryBackoffMs       api.Millis `json:"recoveryBackoffMs" default:"5000" exclusiveMinimum:"0" doc:"First wait after a failed restart; it doubles."`
		MaxConcurrentRecoveries int        `json:"maxConcurrentRecoveries" default:"1" minimum:"1" doc:"Restarts that may run at once on each platform."`
	} `json:"health"`
	StalledTransition struct {
		ThresholdMultiplier float64    `json:"thresholdMultiplier" default:"3" minimum:"1" doc:"Factor on the usual duration before doctor reports a stall."`
		MinimumThresholdMs  api.Millis `json:"minimumThresholdMs" default:"60000" minimum:"0" doc:"Floor of that threshold."`
	} `json:"stalledTransition"`
	Downloads struct {
		Policy                string     `json:"policy" default:"on-request" enum:"never,on-request,always" doc:"When a missing runtime or image is installed; on-request needs --allow-download."`
		AcceptAndroidLicenses bool       `json:"acceptAndroidLicenses" default:"false" doc:"Your consent to the Android SDK licences."`
		TimeoutMs             api.Millis `json:"timeoutMs" default:"1200000" exclusiveMinimum:"0" doc:"Limit on one install."`
	} `json:"downloads"`
	EventBuffer struct {
		Capacity int `json:"capacity" default:"1000" minimum:"1" doc:"Events that a replay without a starting point returns."`
	} `json:"eventBuffer"`
	EventLog struct {
		Retention api.Millis `json:"retention" default:"604800000" exclusiveMinimum:"0" doc:"Age in milliseconds past which events are dropped."`
		MaxBytes  int64      `json:"maxBytes" default:"268435456" minimum:"65536" doc:"Size past which the oldest events are dropped."`
	} `json:"eventLog"`
	Log struct {
		Level       string `json:"level" default:"info" enum:"debug,info,warn,error" doc:"Least severe level written to daemon.log."`
		RotateBytes int64  `json:"rotateBytes" default:"5242880" minimum:"1" doc:"Size at which daemon.log becomes daemon.log.1."`
	} `json:"log"`
	Tags    []string `json:"tags,omitzero" nullable:"false" maxItems:"64" doc:"What this machine has, for a request's --requires to ask for."`
	Gateway Gateway  `json:"gateway"`
	HTTP    HTTP     `json:"http"`
	IOS     IOS      `json:"ios"`
	Android Android  `json:"android"`
	// Drivers read these when they open, and judge them themselves: a bad one disables one platform.
	Drivers struct {
		IOS     IOSDriver     `json:"ios"`
		Android AndroidDriver `json:"android"`
		Browser struct {
			DeviceRoot string `json:"deviceRoot,omitempty" doc:"Absolute path of the folder for profiles. Default: devices/browser in the home."`
			Executable string `json:"executable,omitempty" doc:"Absolute path of Chrome or Chromium. Default: found on PATH or in Applications."`
		} `json:"browser"`
		AllowOtherUsers bool `json:"allowOtherUsers" default:"false" doc:"Lets every OS user of the machine reach browsers, adb servers and remote callers' SIMLOCK_PORT, and so the files of the daemon's user."`
	} `json:"drivers"`
}
