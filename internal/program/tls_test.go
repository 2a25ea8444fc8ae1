//go:build unix

package program_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/jobs"
)

// certify writes a certificate for loopback that is its own authority, and makes the stage trust it.
func (s *stage) certify() (certFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	s.must(err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "test"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	s.must(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	s.must(err)
	public, roots := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), x509.NewCertPool()
	roots.AppendCertsFromPEM(public)
	s.client.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	return s.file("cert.pem", string(public)), s.file("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
}

// expectTurnedAway runs a worker that must say why it has no broker, and not become ready.
func (s *stage) expectTurnedAway(cure string, args ...string) {
	s.Helper()
	p := s.launch(proctest.Worker, nil, args...)
	s.must(p.WaitLog(s.Context(), cure))
	proctest.Kill(p)
	if log := p.Log(); strings.Contains(log, "msg=ready") || strings.Contains(log, "hunter2") {
		s.Errorf("%v: the log is:\n%s", args, log)
	}
}

func TestHTTPAndAnEmbeddedBrokerOverTLS(t *testing.T) {
	s := newStage(t)
	cert, key := s.certify()
	url, _ := s.receiver(nil)
	broker := s.lab.Addr()
	https := []string{"WEIR_TLS_CERT=" + cert, "WEIR_TLS_KEY=" + key}
	trust, identity, token := []string{"--nats-ca", cert}, []string{"--nats-cert", cert, "--nats-key", key}, []string{"--nats-token", "hunter2,@:/%"}
	ingress := s.start(proctest.Ingress, https, slices.Concat([]string{"--data", "data", "--nats-listen", broker}, trust, identity, token)...)

	work := []string{"--nats", broker, "--queue", "q", "--rate", "100/s", "--to", url}
	s.expectTurnedAway("--nats-ca", slices.Concat(work, identity, token)...)
	s.expectTurnedAway("--nats-cert", slices.Concat(work, trust, token)...)
	s.expectTurnedAway("--nats-token", slices.Concat(work, trust, identity, []string{"--nats-token", "hunter2"})...)
	worker := s.start(proctest.Worker, https, slices.Concat(work, trust, identity, token)...)

	for _, p := range []*proctest.Process{ingress, worker} {
		s.expect(p.URL+"/healthz", http.StatusBadRequest, "HTTPS")
		p.URL = strings.Replace(p.URL, "http", "https", 1)
		s.expect(p.URL+"/healthz", http.StatusOK, "ok")
	}
	s.awaitState(ingress, "q", s.submit(ingress, "q", ""), jobs.Done)
}

func TestABrokerThatDemandsACredentialsFile(t *testing.T) {
	s := newStage(t)
	newKey := func(kind nkeys.PrefixByte) (nkeys.KeyPair, string) {
		pair, err := nkeys.CreatePair(kind)
		s.must(err)
		public, err := pair.PublicKey()
		s.must(err)
		return pair, public
	}
	sign := func(claims jwt.Claims, by nkeys.KeyPair) string {
		signed, err := claims.Encode(by)
		s.must(err)
		return signed
	}
	operator, operatorID := newKey(nkeys.PrefixByteOperator)
	account, accountID := newKey(nkeys.PrefixByteAccount)
	_, systemID := newKey(nkeys.PrefixByteAccount)
	user, userID := newKey(nkeys.PrefixByteUser)
	withStorage := jwt.NewAccountClaims(accountID)
	withStorage.Limits.JetStreamLimits = jwt.JetStreamLimits{DiskStorage: jwt.NoLimit, Streams: jwt.NoLimit, Consumer: jwt.NoLimit}
	seed, err := user.Seed()
	s.must(err)
	creds, err := jwt.FormatUserConfig(sign(jwt.NewUserClaims(userID), account), seed)
	s.must(err)

	broker := s.lab.Addr()
	s.must(s.lab.Add(proctest.Command{Program: proctest.NATS, Args: []string{"--config", s.file("nats.conf", fmt.Sprintf(`
		listen: %q
		jetstream {store_dir: nats, sync_interval: always}
		operator: %q
		system_account: %s
		resolver: MEMORY
		resolver_preload {%[3]s: %q, %s: %q}`,
		broker, sign(jwt.NewOperatorClaims(operatorID), operator),
		systemID, sign(jwt.NewAccountClaims(systemID), operator), accountID, sign(withStorage, operator)))}}).Launch())

	url, _ := s.receiver(nil)
	work := []string{"--nats", broker, "--queue", "q", "--rate", "100/s", "--to", url}
	s.expectTurnedAway("--nats-creds", work...)
	env := []string{"WEIR_NATS_CREDS=" + s.file("weir.creds", string(creds))}
	ingress := s.start(proctest.Ingress, env, "--nats", broker)
	s.start(proctest.Worker, env, work...)
	s.awaitState(ingress, "q", s.submit(ingress, "q", ""), jobs.Done)
}
