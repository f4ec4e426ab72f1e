package api

import (
	"net"
	"net/netip"
	"testing"
)

func TestAdvertised(t *testing.T) {
	const refused = ""
	for flag, want := range map[string]string{
		"": "10.0.0.7:8080", "bank-0.bank": "bank-0.bank:8080", "bank:81": "bank:81", "10.1.2.3": "10.1.2.3:8080",
		"fd00::1": "[fd00::1]:8080", "[fd00::1]": "[fd00::1]:8080", "[fd00::1]:81": "[fd00::1]:81",
		":81": refused, "0.0.0.0:81": refused, "http://bank": refused, "bank/path": refused, "me@bank": refused,
		"bank:0": refused, "bank:65536": refused, "bank:http": refused, "a b": refused,
	} {
		if got, err := Advertised(flag, netip.MustParseAddrPort("10.0.0.7:8080")); got != want || (err != nil) != (want == refused) {
			t.Errorf("--advertise %q gives %q, %v; want %q", flag, got, err, want)
		}
	}
}

func TestDefaultAddressOnAllInterfaces(t *testing.T) {
	for want, ips := range map[string][]string{
		"10.0.0.7":  {"127.0.0.1", "fe80::1", "169.254.0.3", "fd00::1", "10.0.0.7", "172.17.0.1"},
		"fd00::1":   {"::1", "fd00::1"},
		"127.0.0.1": {"::1"},
	} {
		var addresses []net.Addr
		for _, ip := range ips {
			addresses = append(addresses, &net.IPNet{IP: net.ParseIP(ip)})
		}
		if got := firstReachable(addresses); got != want {
			t.Errorf("of %v it picks %s, want %s", ips, got, want)
		}
	}
}
