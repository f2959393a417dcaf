package config

import "github.com/simlock/simlock/api"

// Android holds the android.* keys.
type Android struct {
	BootTimeoutMs   api.Millis `json:"bootTimeoutMs" default:"300000" exclusiveMinimum:"0" doc:"Limit on one boot."`
	DefaultImageTag string     `json:"defaultImageTag,omitempty" doc:"Image variant preferred when a request names none."`
	Emulator        struct {
		GPU string `json:"gpu" default:"auto" minLength:"1" doc:"The emulator's -gpu mode."`
	} `json:"emulator"`
}

// AndroidDriver holds the drivers.android.* keys.
type AndroidDriver struct {
	DeviceRoot    string `json:"deviceRoot,omitempty" doc:"Absolute path of the folder for templates and AVDs. Default: devices/android in the home."`
	ADBServerPort int    `json:"adbServerPort" default:"5038" doc:"First of the 128 ports for the emulators' own adb servers."`
}
