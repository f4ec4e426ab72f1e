package deploy

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	"bankbalance/internal/testkit"
)

type manifests struct {
	set      *apps.StatefulSet
	budget   *policy.PodDisruptionBudget
	services map[string]*core.Service
}

// decodeManifests holds the documents against the API's own types, and refuses unknown and repeated fields.
func decodeManifests(text string) (manifests, error) {
	m := manifests{services: map[string]*core.Service{}}
	scheme, groups := runtime.NewScheme(), runtime.NewSchemeBuilder(apps.AddToScheme, core.AddToScheme, policy.AddToScheme)
	if err := groups.AddToScheme(scheme); err != nil {
		return m, err
	}
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	for document := range strings.SplitSeq(text, "\n---\n") {
		object, _, err := decoder.Decode([]byte(document), nil, nil)
		if err != nil {
			return m, err
		}
		switch object := object.(type) {
		case *apps.StatefulSet:
			m.set = object
		case *policy.PodDisruptionBudget:
			m.budget = object
		case *core.Service:
			m.services[object.Name] = object
		}
	}
	return m, nil
}

const manifestFile = "deploy/kubernetes/balancer.yaml"

func readManifests(t *testing.T) manifests {
	t.Helper()
	m, err := decodeManifests(read(t, manifestFile))
	testkit.Must(t, err)
	return m
}

func TestSchemaCheckRefusesMistakes(t *testing.T) {
	t.Parallel()
	for right, wrong := range map[string]string{"readinessProbe": "readinessprobe", "replicas: 3": `replicas: "3"`, "policy/v1": "policy/v1beta1"} {
		if _, err := decodeManifests(strings.Replace(read(t, manifestFile), right, wrong, 1)); err == nil {
			t.Errorf("%s passes in place of %s", wrong, right)
		}
	}
}

func TestManifestsFitTogether(t *testing.T) {
	t.Parallel()
	m := readManifests(t)
	pod := m.set.Spec.Template
	container := pod.Spec.Containers[0]
	selectors := map[string]map[string]string{"the StatefulSet": m.set.Spec.Selector.MatchLabels, "the budget": m.budget.Spec.Selector.MatchLabels}
	for name, s := range m.services {
		if selectors[name] = s.Spec.Selector; s.Spec.Ports[0].TargetPort.String() != container.Ports[0].Name {
			t.Errorf("%s leads to a port that the pod lacks", name)
		}
	}
	for name, selector := range selectors {
		if len(selector) == 0 || !labels.SelectorFromSet(selector).Matches(labels.Set(pod.Labels)) {
			t.Errorf("%s does not select the pods", name)
		}
	}
	if peers := m.services[m.set.Spec.ServiceName]; peers == nil || peers.Spec.ClusterIP != core.ClusterIPNone || !peers.Spec.PublishNotReadyAddresses {
		t.Error("no headless service names the pods, ready or not")
	}
	env := podEnv(t, container)
	if want := fmt.Sprintf("balancer-0.%s.money.svc:%d", m.set.Spec.ServiceName, container.Ports[0].ContainerPort); env["BALANCER_ADVERTISE"] != want {
		t.Errorf("the pod advertises %s, not %s", env["BALANCER_ADVERTISE"], want)
	}
	if want := fmt.Sprint("0.0.0.0:", container.Ports[0].ContainerPort); env["BALANCER_LISTEN"] != want {
		t.Errorf("the pod listens on %s, not %s", env["BALANCER_LISTEN"], want)
	}
	if !slices.ContainsFunc(container.VolumeMounts, func(mount core.VolumeMount) bool {
		return mount.Name == m.set.Spec.VolumeClaimTemplates[0].Name && mount.MountPath == env["BALANCER_STATE_DIR"]
	}) {
		t.Error("the state folder is not on the claimed volume")
	}
	if user := find(t, `\nUSER (\d+)`, read(t, "deploy/Dockerfile")); user != fmt.Sprint(*pod.Spec.SecurityContext.RunAsUser) {
		t.Errorf("the pod does not run as the image's user, %s", user)
	}
}

const secretToken = "the-secret's-value"

// podEnv resolves a container's variables as the kubelet would for balancer-0 in the namespace money.
func podEnv(t *testing.T, container core.Container) map[string]string {
	t.Helper()
	env := map[string]string{}
	for _, v := range container.Env {
		switch from := v.ValueFrom; {
		case from != nil && from.SecretKeyRef != nil:
			v.Value = secretToken
		case from != nil:
			v.Value = map[string]string{"metadata.name": "balancer-0", "metadata.namespace": "money"}[from.FieldRef.FieldPath]
		}
		for name, value := range env {
			v.Value = strings.ReplaceAll(v.Value, "$("+name+")", value)
		}
		env[v.Name] = v.Value
	}
	return env
}

func TestPodPassesItsProbes(t *testing.T) {
	t.Parallel()
	container := readManifests(t).set.Spec.Template.Spec.Containers[0]
	broker, _ := testkit.FakeBroker(t)
	kafka, listen := testkit.FreeAddr(t), testkit.FreeAddr(t)
	env := podEnv(t, container)
	env["BALANCER_BOOTSTRAP_SERVER"], env["BALANCER_STATE_DIR"], env["BALANCER_LISTEN"], env["BALANCER_ADVERTISE"] = kafka, t.TempDir(), listen, listen
	start := testkit.Command(t, container.Command[0], container.Command[1:]...)
	for name, value := range env {
		start.Env = append(start.Env, name+"="+value)
	}
	wantKnownVariables(t, "BALANCER_", testkit.Run(t, "balancer", "run", "--help").Stdout(), start.Env)
	pod := testkit.StartCommand(t, start)
	url := func(probe *core.Probe) string { return "http://" + listen + probe.HTTPGet.Path }

	awaitOK(pod, url(container.StartupProbe))
	awaitOK(pod, url(container.LivenessProbe))
	if status := statusWithToken(t, url(container.ReadinessProbe), ""); status != http.StatusServiceUnavailable {
		t.Errorf("without Kafka, the readiness probe gets %d", status)
	}
	broker.ProxyAt(kafka)
	awaitOK(pod, url(container.ReadinessProbe))

	account := "http://" + listen + "/v1/accounts/nobody"
	if with, without := statusWithToken(t, account, secretToken), statusWithToken(t, account, ""); with != http.StatusNotFound || without != http.StatusUnauthorized {
		t.Errorf("the API answers %d with the secret's token and %d without", with, without)
	}
	pod.Stop()
}
