import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { App } from 'cdk8s';
import { load } from 'js-yaml';
import { addCharts } from '../../infra/charts.ts';
import { parseInstallation } from '../../infra/installation.ts';
import { startApiServer } from '../rig/api-server.ts';
import { install } from '../rig/install.ts';
import { settle, synthesize } from '../rig/manifests.ts';
import { collectionOf, pod, workload } from '../rig/objects.ts';
import { ROOT, eventually, freePort, start, succeed } from '../rig/processes.ts';
import { CLUSTER_TOOLS, describeWith } from '../rig/suite.ts';

const read = (file) => readFileSync(join(ROOT, file), 'utf8');
const ALERTS = load(read('monitoring/alerts.yaml'));
const RULES = ALERTS.groups.flatMap(({ rules }) => rules);
const DASHBOARD = JSON.parse(read('monitoring/dashboard.json'));
const QUERIES = DASHBOARD.panels.flatMap(({ targets = [] }) => targets);

const POLICY = 'images: { allow: [gcr.io] }';
const named = (objects, kind, name = 'admission-registry') =>
  objects.find((object) => object.kind === kind && object.metadata.name === name);

describe('the monitoring objects', () => {
  const added = (settings) => {
    const plain = synthesize(POLICY, { ...settings, monitoring: undefined }).objects;
    return synthesize(POLICY, settings).objects.filter(
      ({ kind, metadata }) => !named(plain, kind, metadata.name),
    );
  };

  test('are each optional', () => {
    const kinds = (monitoring) => added({ monitoring }).map(({ kind }) => kind);
    expect(kinds({})).toEqual(['ConfigMap', 'ServiceMonitor', 'PrometheusRule', 'ConfigMap']);
    expect(kinds({ serviceMonitor: false, dashboard: false })).toEqual(['PrometheusRule']);
    expect(kinds({ serviceMonitor: false, dashboard: false, alerts: false })).toEqual([]);
  });

  test('carry the shipped files and the labels that select them', () => {
    const objects = added({ monitoring: { labels: { release: 'stack' } } });
    const dashboard = named(objects, 'ConfigMap', 'admission-registry-dashboard');
    expect(named(objects, 'PrometheusRule').spec).toEqual(ALERTS);
    expect(JSON.parse(dashboard.data['admission-registry.json'])).toEqual(DASHBOARD);
    expect(dashboard.metadata.labels.grafana_dashboard).toBe('1');
    expect(named(objects, 'ServiceMonitor').metadata.labels.release).toBe('stack');
  });

  test("scrape the Service's port, under the CA that the API server trusts", () => {
    const app = new App();
    const installation = parseInstallation(POLICY, '{ image: a, namespace: guard, monitoring: {} }');
    addCharts(app, { ...installation, caBundle: btoa('the bundle') });
    const objects = app.charts.flatMap((chart) => chart.toJson());
    const { selector, endpoints } = named(objects, 'ServiceMonitor').spec;
    const [{ port, tlsConfig }] = endpoints;
    const { name, key } = tlsConfig.ca.configMap;
    expect(named(objects, 'Service')).toMatchObject({
      metadata: { labels: selector.matchLabels },
      spec: { ports: [{ name: port }] },
    });
    expect(named(objects, 'ConfigMap', name).data[key]).toBe('the bundle');
    expect(tlsConfig.serverName).toBe('admission-registry.guard.svc');
  });

  test('hold up no sync wave in a cluster that lacks the Prometheus Operator', () => {
    const app = new App();
    addCharts(app, parseInstallation(POLICY, '{ image: a, monitoring: {} }'));
    const objects = app.charts.flatMap((chart) => chart.toJson());
    const waveOf = ({ metadata }) => Number(metadata.annotations['argocd.argoproj.io/sync-wave']);
    for (const kind of ['ServiceMonitor', 'PrometheusRule'])
      expect(waveOf(named(objects, kind))).toBe(Math.max(...objects.map(waveOf)));
  });

  test('let Prometheus through a NetworkPolicy that admits only the API server', () => {
    const objects = added({ apiServerCidrs: ['10.0.0.0/28'], monitoring: { prometheusNamespace: 'watch' } });
    expect(named(objects, 'NetworkPolicy', 'admission-registry-metrics').spec.ingress).toEqual([
      {
        from: [{ namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'watch' } } }],
        ports: [{ port: 10250, protocol: 'TCP' }],
      },
    ]);
  });
});

describeWith(['promtool'], 'the alerts', () => {
  test('pass their rule tests', async () => {
    expect(
      await succeed('promtool', ['test', 'rules', 'test/monitoring/alerts.yaml'], { cwd: ROOT }),
    ).toContain('SUCCESS');
  });

  test.each(RULES.map(({ alert }) => alert))('%s has a test and a line in the manual', (alert) => {
    expect(read('test/monitoring/alerts.yaml')).toContain(`"${alert}"`);
    expect(read('docs/monitoring.md')).toContain(`\`${alert}\``);
  });
});

describeWith([...CLUSTER_TOOLS, 'prometheus'], 'a real Prometheus on the webhook and the API server', () => {
  let api, installed, prometheus, address;
  const create = (object, namespace = 'default', query = '?dryRun=All') =>
    api.request('POST', collectionOf(object, namespace) + query, { body: object });

  async function ask(expression) {
    const query = expression.replace(/\$__(rate_interval|range)/g, '5m');
    const answer = await (
      await fetch(`http://${address}/api/v1/query?${new URLSearchParams({ query })}`)
    ).json();
    if (answer.status !== 'success') throw new Error(`${query}: ${answer.error}`);
    return answer.data.result;
  }

  /** One of everything that is counted only once it has happened. */
  async function makeThingsHappen(closed) {
    // No replica runs yet, so these two calls fail.
    await create(pod('quay.io/web'));
    await create(pod('quay.io/web'), 'lenient');

    const webhook = await installed.addReplica();
    await webhook.request('/nothing');
    await create(pod('gcr.io/web'));
    await create(pod('quay.io/web'));
    await create(pod(`${closed}/web:1`));

    // No condition of ours can fail, so this one stands in.
    const [ours] = named(installed.objects, 'ValidatingWebhookConfiguration').webhooks;
    const faulty = { ...ours, matchConditions: [{ name: 'fails', expression: 'object.absent == 1' }] };
    const path = '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations';
    await api.call('POST', path, {
      metadata: { name: 'faulty' },
      webhooks: [
        {
          ...faulty,
          rules: [{ operations: ['CREATE'], apiGroups: [''], apiVersions: ['v1'], resources: ['pods'] }],
          namespaceSelector: {},
        },
      ],
    });
    await settle(api);
    await create(pod('gcr.io/web'));
  }

  beforeAll(async () => {
    api = await startApiServer();
    await api.createNamespaces('lenient');
    await create(workload('Deployment', 'quay.io/web'), 'lenient', '');
    const closed = `127.0.0.1:${await freePort()}`;
    const policy = {
      images: {
        allow: ['gcr.io', closed],
        pinDigests: [closed],
        insecureRegistries: [closed],
        namespaces: { lenient: { mode: 'warn' } },
        exceptions: [{ image: 'quay.io/tool', until: '2999-01-01' }],
      },
      pullSecrets: [{ name: 'key', registries: ['private.example'] }],
      twoStep: { namespaces: ['prod'] },
      audit: {},
    };
    installed = await install(api, JSON.stringify(policy), { replicas: 0 });
    await makeThingsHappen(closed);
    const job = (job_name, url, ca, more) => {
      writeFileSync(api.folder.file(`${job_name}.pem`), ca);
      const static_configs = [{ targets: [new URL(url).host] }];
      return {
        job_name,
        scheme: 'https',
        tls_config: { ca_file: `${job_name}.pem` },
        static_configs,
        ...more,
      };
    };
    const scrape_configs = [
      job('admission-registry', installed.webhooks[0].url, installed.tls.ca),
      job('apiserver', api.url, api.ca, { authorization: { credentials: api.tokens.admin } }),
    ];
    writeFileSync(
      api.folder.file('prometheus.yml'),
      JSON.stringify({ global: { scrape_interval: '2s' }, scrape_configs }),
    );
    address = `127.0.0.1:${await freePort()}`;
    const flags = [
      '--config.file=prometheus.yml',
      '--storage.tsdb.path=tsdb',
      `--web.listen-address=${address}`,
    ];
    prometheus = start('prometheus', flags, { cwd: api.folder.path });
    await prometheus.ready(() => ask('up'));
  });
  afterAll(async () => {
    await prometheus?.stop();
    await installed?.stop();
    await api?.stop();
  });

  test('answers every query of the dashboard, with the labels that its legend names', () =>
    eventually(async () => {
      for (const { expr, legendFormat = '' } of QUERIES) {
        const labels = (await ask(expr)).map(({ metric }) => Object.keys(metric));
        const wanted = legendFormat.match(/(?<={{)\w+/g) ?? [];
        expect([expr, labels[0]]).toEqual([expr, expect.arrayContaining(wanted)]);
        expect([expr, labels.length > 0]).toEqual([expr, true]);
      }
    }, 60_000));

  test('has every series that an alert selects', () =>
    eventually(async () => {
      const selectors = RULES.flatMap(({ expr }) => expr.match(/\b(up|(admission|apiserver)_\w+)({.*?})?/g));
      // This API server has only the older name of two counters. The rule tests cover the newer.
      for (const selector of selectors.map((it) => it.replace(/(rejection|fail_open)_total/, '$1_count'))) {
        expect([selector, (await ask(selector)).length > 0]).toEqual([selector, true]);
      }
    }, 60_000));
});
