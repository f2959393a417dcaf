package sameuser

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// socket is what the kernel says of one. With no inode it has been closed, and its uid means nothing.
type socket struct{ uid, inode uint32 }

// owns counts root's connections too, since root could become the user.
func owns(uid int, c connection) (bool, error) {
	s, err := ask(c)
	if err != nil { // Sandboxes such as gVisor have only the tables, which take milliseconds to read.
		s, err = lookUp(c)
	}
	return s.inode != 0 && (s.uid == 0 || int(s.uid) == uid), err
}

// socketID, diagRequest and diagAnswer are inet_diag_sockid, inet_diag_req_v2 and inet_diag_msg of sock_diag(7).
type socketID struct {
	FromPort, ToPort [2]byte
	From, To         [16]byte
	_                uint32
	Cookie           uint64
}

type diagRequest struct {
	unix.NlMsghdr
	Family, Protocol, _, _ uint8
	States                 uint32
	ID                     socketID
}

type diagAnswer struct {
	unix.NlMsghdr
	_          [4]uint8
	ID         socketID
	_          [3]uint32
	UID, Inode uint32
}

func ask(c connection) (socket, error) {
	request := diagRequest{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: ^uint32(0), ID: socketID{Cookie: ^uint64(0)}}
	request.NlMsghdr = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if c.from.Addr().Is4() {
		request.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(request.ID.FromPort[:], c.from.Port())
	binary.BigEndian.PutUint16(request.ID.ToPort[:], c.to.Port())
	copy(request.ID.From[:], c.from.Addr().AsSlice())
	copy(request.ID.To[:], c.to.Addr().AsSlice())

	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return socket{}, err
	}
	kernel := os.NewFile(uintptr(fd), "sock_diag")
	defer func() { _ = kernel.Close() }()
	if err := binary.Write(kernel, binary.NativeEndian, request); err != nil {
		return socket{}, err
	}
	reply := make([]byte, 4096)
	if _, err := kernel.Read(reply); err != nil {
		return socket{}, err
	}
	var answer diagAnswer
	_, _ = binary.Decode(reply, binary.NativeEndian, &answer) // The buffer is longer than an answer.
	// For a connection that has gone, the kernel may answer with a listener on its port.
	if answer.Type != unix.SOCK_DIAG_BY_FAMILY || answer.ID.ToPort != request.ID.ToPort {
		return socket{}, unix.ENOENT
	}
	return socket{answer.UID, answer.Inode}, nil
}

// lookUp finds a socket in the tables of proc_net(5). An IPv6 one, such as Java's, may have connected to an IPv4 address.
func lookUp(c connection) (socket, error) {
	for _, table := range []string{"tcp", "tcp6"} {
		text, err := os.ReadFile("/proc/net/" + table)
		if err != nil {
			return socket{}, err
		}
		_, row, found := strings.Cut(string(text), ": "+inTable(table, c.from)+" "+inTable(table, c.to)+" ")
		row, _, _ = strings.Cut(row, "\n")
		if fields := strings.Fields(row); found && len(fields) > 6 {
			uid, err := strconv.ParseUint(fields[4], 10, 32)
			if err != nil {
				return socket{}, err
			}
			inode, err := strconv.ParseUint(fields[6], 10, 32)
			return socket{uint32(uid), uint32(inode)}, err
		}
	}
	return socket{}, nil
}

func inTable(table string, at netip.AddrPort) (text string) {
	address := at.Addr().AsSlice()
	if wide := at.Addr().As16(); table == "tcp6" {
		address = wide[:]
	}
	for ; len(address) > 0; address = address[4:] {
		text += fmt.Sprintf("%08X", binary.NativeEndian.Uint32(address))
	}
	return fmt.Sprintf("%s:%04X", text, at.Port())
}
