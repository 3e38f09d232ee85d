/** The product in a test's API server: the shipped manifests, and webhook processes under the shipped RBAC. */
import { isGatePolicy, prunePolicies, settlePolicies } from './admission-policies.ts';
import { startBalancer } from './balancer.ts';
import { isWebhookConfiguration, pointedAt, setWebhooks, synthesize } from './manifests.ts';
import { loopbackCertificate, startWebhook } from './webhook.ts';

/**
 * `env` and `files` go to every replica. With `direct`, the API server calls the first replica with no balancer between,
 * as a benchmark needs.
 */
export async function install(
  api,
  policy: string,
  { replicas = 1, settings = {}, env = {}, files = {}, direct = false } = {},
) {
  const { objects, notes } = synthesize(policy, settings);
  const namespace = settings.namespace ?? 'admission-registry';
  await api.apply(objects.filter((object) => !isWebhookConfiguration(object)));
  const KUBECONFIG = await api.accountKubeconfig(namespace, 'admission-registry');
  const tls = await loopbackCertificate();
  const balancer = await startBalancer();
  const webhooks = [];
  let started = 0;
  /** The path that the API server calls for a route such as `/mutate/people`, which may be a hidden one. */
  const pathOf = (route) =>
    objects
      .filter(isWebhookConfiguration)
      .flatMap(({ webhooks }) => webhooks.map(({ clientConfig }) => clientConfig.service?.path))
      .find((path) => path?.endsWith(route)) ?? route;

  const installed = {
    objects,
    notes,
    tls,
    balancer,
    /** The replicas that are running. */
    webhooks,
    /** `options` are those of `startWebhook`. */
    async addReplica(options = {}) {
      const own = { KUBECONFIG, POD_NAMESPACE: namespace, POD_NAME: `replica-${++started}`, ...env };
      const webhook = await startWebhook({ policy, tls, files, ...options, env: { ...own, ...options.env } });
      const { review } = webhook;
      webhook.review = (route, body) => review(pathOf(route), body);
      webhooks.push(webhook);
      balancer.ports.push(webhook.port);
      return webhook;
    },
    async stopReplica(webhook, signal = 'SIGKILL') {
      balancer.ports.splice(balancer.ports.indexOf(webhook.port), 1);
      webhooks.splice(webhooks.indexOf(webhook), 1);
      return webhook.stop(signal);
    },
    /** An outage: the configurations stay. */
    stopReplicas: () => Promise.all([...webhooks].map((webhook) => installed.stopReplica(webhook))),
    /** Call it before `api.stop()`. */
    async stop() {
      await installed.stopReplicas();
      await balancer.stop();
      await setWebhooks(api, []);
      await prunePolicies(api, objects);
    },
  };
  try {
    for (let count = 0; count < replicas; count++) await installed.addReplica();
    await setWebhooks(api, pointedAt(objects, direct ? webhooks[0].url : balancer.url, tls.ca));
    if (objects.some(isGatePolicy)) await settlePolicies(api, objects);
  } catch (error) {
    await installed.stop();
    throw error;
  }
  return installed;
}
