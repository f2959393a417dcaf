#!/bin/sh
# Stands in for the other tools that the manual's recipes name, and for the reader's own scripts. It goes by the name
# that it is called under, checks that the real one would find the leased device, and says so. It drives no app.
set -eu
call="${0##*/}${*:+ $*}"

fail() { echo "$call: $*" >&2; exit 1; }
found() { echo "$call: found $*"; }

# The server that adb's variables name has that emulator online, and no other.
only_emulator() {
	: "${ANDROID_ADB_SERVER_PORT:?}" # Or adb would ask the server of whoever runs the tests.
	[ "$(adb -H 127.0.0.1 devices | sed 1d)" = "$(printf '%s\tdevice' "$1")" ] || fail "adb does not list $1 alone"
}

only_simulator() {
	[ "$(xcrun simctl list -j devices | jq -r '.devices[][] | .udid + " " + .state')" = "$1 Booted" ] || fail "simctl does not list $1 alone, booted"
}

fresh_gradle() {
	case $GRADLE_OPTS in *-Dorg.gradle.daemon=false*) ;; *) fail "a Gradle daemon would keep another lease's adb server" ;; esac
}

own_metro() { [ "$RCT_METRO_PORT" = "$SIMLOCK_PORT" ] || fail "Metro would share its port"; }

leased_device() {
	if [ "$1" = ios ]; then only_simulator "$SIMLOCK_DEVICE_UDID"; else only_emulator "$ANDROID_SERIAL"; fi
}

case $call in
"gradlew connectedCheck")
	only_emulator "$ANDROID_SERIAL"; fresh_gradle; found its emulator ;;
"npx expo run:android" | "npx react-native run-android" | "npx react-native run-android --no-packager")
	only_emulator "$ANDROID_SERIAL"; fresh_gradle; own_metro; found its emulator ;;
"npx expo run:ios --device "* | "npx react-native run-ios --udid "*)
	only_simulator "$4"; own_metro; found its simulator ;;
"npx react-native start")
	own_metro; found its port ;;
"maestro --device emulator-"*" test flow.yaml")
	# Maestro ignores the lease's server for the user's, which a test keeps on a port of its own.
	export ANDROID_ADB_SERVER_PORT="$USERS_ADB_PORT"
	only_emulator "$2"; found its emulator ;;
"maestro --device "*" test flow.yaml")
	only_simulator "$2"; found its simulator ;;
"appium --address "*" --port "*)
	exec node -e 'require("http").createServer((_, answer) => answer.end("ready\n")).listen(process.argv[2], process.argv[1])' "$2" "$4" ;;
"npm test")
	curl -fsS "http://127.0.0.1:$SIMLOCK_PORT/status"; only_emulator "$ANDROID_SERIAL"; found Appium ;;
"agent-device open "* | "agent-device snapshot"*)
	[ "${AGENT_DEVICE_STATE_DIR%/*}" = "$SIMLOCK_HOME" ] || fail "it would share a daemon"
	leased_device "$AGENT_DEVICE_PLATFORM"; found its device ;;
my-checks.sh)
	leased_device "$SIMLOCK_PLATFORM"; found its device ;;
sign-in.sh)
	adb shell touch /sdcard/signed-in ;;
test.sh)
	adb shell ls /sdcard/signed-in; adb shell pm list packages -3 | grep com.example.app; found the app signed in ;;
load-test.sh)
	found "$(for url in "$SIMLOCK_CDP_URL_1" "$SIMLOCK_CDP_URL_2" "$SIMLOCK_CDP_URL_3"; do
		curl -fsS "$url/json/version" | jq -r .webSocketDebuggerUrl
	done | sort -u | grep -c ws://) browsers" ;;
chat-test.sh)
	leased_device ios; leased_device android; found both devices ;;
"open http://127.0.0.1:"* | "xdg-open http://127.0.0.1:"*)
	curl -fsS "$1" ;;
*) fail "the stand-in does not know this call" ;;
esac
