//go:build integration

package deploy

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scaler/scaler/test/integration/kube"
	"github.com/scaler/scaler/test/rigs/proctest"
)

// object has the fields that these tests read, of whichever kind of Kubernetes object.
type object struct {
	Metadata struct {
		Name        string
		Annotations map[string]string
	}
	Immutable bool
	Data      map[string]string
	Items     []object
	Spec      struct {
		Containers []podContainer
		Volumes    []volume

		ServiceAccountName           string
		AutomountServiceAccountToken bool
	}
}

type podContainer struct {
	Command []string
	Env     []struct {
		Name, Value string
		ValueFrom   struct {
			SecretKeyRef struct{ Name, Key string }
			FieldRef     struct{ FieldPath string }
		}
	}
	EnvFrom      []struct{ SecretRef struct{ Name string } }
	VolumeMounts []struct{ Name, MountPath string }
	Lifecycle    struct {
		PreStop struct{ Sleep struct{ Seconds int } }
	}

	StartupProbe, ReadinessProbe, LivenessProbe struct{ HTTPGet struct{ Path, Scheme string } }
}

type volume struct {
	Name      string
	ConfigMap struct{ Name string }
	Secret    struct{ SecretName string }
	Projected struct {
		Sources []struct {
			DownwardAPI struct {
				Items []struct {
					Path     string
					FieldRef struct{ FieldPath string }
				}
			}
			Secret struct {
				Name  string
				Items []struct{ Key, Path string }
			}
		}
	}
}

// namespace reads the objects of one namespace.
type namespace struct {
	cluster *kube.Cluster
	name    string
}

func (n namespace) get(t *testing.T, args ...string) (got object) {
	t.Helper()
	args = append([]string{"get", "--namespace", n.name, "--output=json"}, args...)
	proctest.Must(t, json.Unmarshal([]byte(n.cluster.Kubectl(t, args...)), &got))
	return got
}

func (n namespace) secret(t *testing.T, name string) map[string]string {
	t.Helper()
	data := n.get(t, "secret", name).Data
	for key, encoded := range data {
		value, err := base64.StdEncoding.DecodeString(encoded)
		proctest.Must(t, err)
		data[key] = string(value)
	}
	return data
}

// pods waits until the controllers have made so many pods of an application, which admission has then accepted.
func (n namespace) pods(t *testing.T, application string, count int) (pods []object) {
	t.Helper()
	err := proctest.Until(proctest.Context(t), func() bool {
		pods = n.get(t, "pods", "--selector=app.kubernetes.io/name="+application).Items
		return len(pods) == count
	})
	if err != nil {
		t.Fatalf("%s has %d pods, want %d:\n%s", application, len(pods), count, n.cluster.Kubectl(t, "events", "--namespace", n.name))
	}
	return pods
}

// unpack does a kubelet's part: it resolves a pod's variables and writes its volumes to folders.
func (n namespace) unpack(t *testing.T, pod object) container {
	t.Helper()
	spec := pod.Spec.Containers[0]
	unpacked := container{command: spec.Command, env: map[string]string{}, mounts: map[string]string{}}
	for _, path := range []string{spec.StartupProbe.HTTPGet.Path, spec.ReadinessProbe.HTTPGet.Path, spec.LivenessProbe.HTTPGet.Path} {
		if path != "" {
			unpacked.probes = append(unpacked.probes, path)
		}
	}
	for _, source := range spec.EnvFrom {
		maps.Copy(unpacked.env, n.secret(t, source.SecretRef.Name))
	}
	for _, variable := range spec.Env {
		switch from := variable.ValueFrom; {
		case from.SecretKeyRef.Name != "":
			variable.Value = n.secret(t, from.SecretKeyRef.Name)[from.SecretKeyRef.Key]
		case from.FieldRef.FieldPath == "metadata.name":
			variable.Value = pod.Metadata.Name
		}
		unpacked.env[variable.Name] = variable.Value
	}
	for _, mount := range spec.VolumeMounts {
		dir := filepath.Join(t.TempDir(), mount.Name)
		proctest.Must(t, os.Mkdir(dir, 0o700))
		at := slices.IndexFunc(pod.Spec.Volumes, func(v volume) bool { return v.Name == mount.Name })
		for name, text := range n.files(t, pod, pod.Spec.Volumes[at]) {
			write(t, filepath.Join(dir, name), text)
		}
		unpacked.mounts[mount.MountPath] = dir
	}
	return unpacked
}

func (n namespace) files(t *testing.T, pod object, v volume) map[string]string {
	t.Helper()
	switch {
	case v.ConfigMap.Name != "":
		return n.get(t, "configmap", v.ConfigMap.Name).Data
	case v.Secret.SecretName != "":
		return n.secret(t, v.Secret.SecretName)
	}
	files := map[string]string{}
	for _, source := range v.Projected.Sources {
		for _, item := range source.DownwardAPI.Items {
			files[item.Path] = pod.Metadata.Annotations[strings.Split(item.FieldRef.FieldPath, "'")[1]]
		}
		if source.Secret.Name != "" && source.Secret.Items == nil {
			maps.Copy(files, n.secret(t, source.Secret.Name))
		}
		for _, item := range source.Secret.Items {
			files[item.Path] = n.secret(t, source.Secret.Name)[item.Key]
		}
	}
	return files
}
