package testkit

import (
	"net"
	"testing"
)

func TestAPortIsClaimedOnceAndStaysUsable(t *testing.T) {
	t.Parallel()
	port := freePorts(t, 1)
	if claimPort(port) {
		t.Error("the port was claimed twice")
	}
	listener, err := net.Listen("tcp", loopback(port))
	Must(t, err)
	defer listener.Close()
	if bindable(port) {
		t.Error("a port with a listener counts as free")
	}
}
