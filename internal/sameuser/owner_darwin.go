package sameuser

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These are from XNU's sys/proc_info.h.
const (
	callPIDInfo, flavorDescriptors = 2, 1
	callFDInfo, flavorSocket       = 3, 3

	descriptorSize, typeSocket = 8, 2

	// The size of a socket_fdinfo, and where its fields lie.
	socketSize                 = 792
	atKind, kindTCP            = 256, 2
	atToPort, atFromPort       = 264, 268
	atVersions, versionIPv4    = 288, 1
	atToAddress, atFromAddress = 296, 312
)

// owns looks for the socket among the user's processes, as lsof does.
// The table that netstat reads would be quicker, but macOS 27 hides other processes' rows from a program that Apple has not signed.
func owns(uid int, c connection) (bool, error) {
	processes, err := unix.SysctlKinfoProcSlice("kern.proc.uid", uid)
	// Whoever connects has usually just started.
	slices.SortFunc(processes, func(a, b unix.KinfoProc) int { return cmp.Compare(b.Proc.P_starttime.Sec, a.Proc.P_starttime.Sec) })
	return slices.ContainsFunc(processes, func(p unix.KinfoProc) bool { return holds(p.Proc.P_pid, c) }), err
}

func holds(pid int32, c connection) bool {
	descriptors := make([]byte, procInfo(callPIDInfo, pid, flavorDescriptors, 0, nil)) // The kernel's estimate leaves room for more.
	filled := procInfo(callPIDInfo, pid, flavorDescriptors, 0, descriptors)
	socket := make([]byte, socketSize)
	for descriptor := range slices.Chunk(descriptors[:min(filled, len(descriptors))], descriptorSize) {
		fd, kind := binary.NativeEndian.Uint32(descriptor), binary.NativeEndian.Uint32(descriptor[4:])
		if kind == typeSocket && procInfo(callFDInfo, pid, flavorSocket, fd, socket) == socketSize &&
			binary.NativeEndian.Uint32(socket[atKind:]) == kindTCP &&
			c == (connection{endAt(socket, atFromAddress, atFromPort), endAt(socket, atToAddress, atToPort)}) {
			return true
		}
	}
	return false
}

func endAt(socket []byte, atAddress, atPort int) netip.AddrPort {
	address := netip.AddrFrom16([16]byte(socket[atAddress:])).Unmap()
	if socket[atVersions]&versionIPv4 != 0 {
		address = netip.AddrFrom4([4]byte(socket[atAddress+12:]))
	}
	return netip.AddrPortFrom(address, binary.BigEndian.Uint16(socket[atPort:]))
}

// procInfo returns the bytes that it filled, or would. That is 0 for a process or a descriptor that has gone.
func procInfo(call uintptr, pid int32, flavor uintptr, fd uint32, into []byte) int {
	//nolint:staticcheck // Its libSystem wrapper would need cgo.
	size, _, failure := unix.Syscall6(unix.SYS_PROC_INFO, call, uintptr(pid), flavor, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(into))), uintptr(len(into)))
	if failure != 0 {
		return 0
	}
	return int(size)
}
