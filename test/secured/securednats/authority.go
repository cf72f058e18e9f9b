package securednats

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/scaler/scaler/test/rigs/proctest"
)

// Authority signs certificates for one test.
type Authority struct {
	// File holds its own certificate.
	File string

	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// KeyPair names the PEM files of a certificate and its key.
type KeyPair struct{ Cert, Key string }

// NewAuthority makes a self-signed authority.
func NewAuthority(t testing.TB) *Authority {
	t.Helper()
	a := &Authority{}
	files, certificate, key := a.sign(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority " + rand.Text()},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	return &Authority{File: files.Cert, certificate: certificate, key: key}
}

// Issue makes a certificate for a DNS name and 127.0.0.1, which serves a server or a client.
func (a *Authority) Issue(t testing.TB, name string) KeyPair {
	t.Helper()
	files, _, _ := a.sign(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
	return files
}

func (a *Authority) sign(t testing.TB, template *x509.Certificate) (KeyPair, *x509.Certificate, *ecdsa.PrivateKey) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	proctest.Must(t, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	parent, parentKey := a.certificate, a.key
	if parent == nil {
		parent, parentKey = template, key
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	proctest.Must(t, err)
	certificate, err := x509.ParseCertificate(signed)
	proctest.Must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	proctest.Must(t, err)

	dir := t.TempDir()
	files := KeyPair{Cert: filepath.Join(dir, "tls.crt"), Key: filepath.Join(dir, "tls.key")}
	proctest.Must(t, os.WriteFile(files.Cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), 0o600))
	proctest.Must(t, os.WriteFile(files.Key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	return files, certificate, key
}
