/** A fork made by the last release merges this checkout, follows the changelog, and rolls it out under load. */
import { spawnSync } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { cpSync, readFileSync, readdirSync, rmSync } from 'node:fs';
import { startApiServer } from '../rig/api-server.ts';
import { startBalancer } from '../rig/balancer.ts';
import { IMAGE, REPO_URL, isPristine, makeFork, makeSealingKey } from '../rig/fork.ts';
import { FLAWLESS, underLoad } from '../rig/load.ts';
import { isWebhookConfiguration, setWebhooks } from '../rig/manifests.ts';
import { pod } from '../rig/objects.ts';
import { BIN, ROOT, succeed, temporaryFolder } from '../rig/processes.ts';
import { credentials, putSource, untilCopied } from '../rig/pull-secrets.ts';
import { CLUSTER_TOOLS, describeUnless, describeWith } from '../rig/suite.ts';
import { stepNow, totp, withCode } from '../rig/two-step.ts';
import { startWebhook } from '../rig/webhook.ts';

/** Version 1.0.0. */
const LAST_RELEASE = '1fa6709053265a7cf61e33a6539736a0fbdef4ca';
const OURS = 'admission-registry';

const { publicKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
/** Every feature of the last release. */
const POLICY = `
images:
  allow: [docker.io/library, gcr.io/acme, registry.acme.example]
  deny: [docker.io/library/centos]
  tags: not-latest
  placeholders: [auto]
  namespaces:
    sandbox: { mode: warn, allow: [quay.io] }
  exceptions:
    - { image: quay.io/vendor/tool, namespaces: [ops], until: 2099-06-30, reason: Migration }
  mirrors: { hub.example: gcr.io/acme/hub }
  pinDigests: [gcr.io/acme/pinned]
  signatures:
    - images: [gcr.io/acme/signed]
      publicKeys: [${JSON.stringify(publicKey.export({ type: 'spki', format: 'pem' }))}]
annotate: true
sidecars:
  shipper:
    selector: { matchLabels: { logs: ship } }
    containers: [{ name: shipper, image: gcr.io/acme/shipper:2 }]
pullSecrets:
  - { name: acme-registry, registries: [registry.acme.example] }
twoStep: { namespaces: [prod], window: 1h, exemptUsers: [admin] }
audit: { interval: 1h }
`;

const MIX = [
  { kind: 'compliant', make: (tag) => pod(`nginx:${tag}`) },
  { kind: 'violating', make: (tag) => pod(`evil.test/web:${tag}`) },
  {
    kind: 'changed',
    make: (tag) => pod(`nginx:${tag}`, {}, { labels: { logs: 'ship' } }),
    change: '"shipper"',
  },
  { kind: 'changed', make: (tag) => pod(`registry.acme.example/web:${tag}`), change: '"acme-registry"' },
  { kind: 'changed', make: (tag) => pod(`hub.example/web:${tag}`), change: 'gcr.io/acme/hub/web' },
  { kind: 'compliant', make: (tag) => pod(`nginx:${tag}`), namespace: 'prod', user: 'alice' },
];

const whyNot =
  (spawnSync('git', ['cat-file', '-e', LAST_RELEASE], { cwd: ROOT }).status !== 0 &&
    'needs the Git history') ||
  (!isPristine() && 'needs a checkout in which `init` has not run');

describeUnless(whyNot, 'an upgrade from the last release', () => {
  describeWith([...CLUSTER_TOOLS, 'kubeseal', 'git'], 'with every feature on', () => {
    let api, key, fork, balancer, secret, recoveryCodes, stored, oldReplica;
    const released = temporaryFolder();
    const oldBin = released.file('dist/main.js');
    const replicas = [];

    const write = (code, user = 'bob') =>
      api.request('POST', '/api/v1/namespaces/prod/configmaps', {
        body: withCode({ metadata: { generateName: 'map-' } }, code),
        user,
      });
    const storedFiles = () =>
      ['policy.yaml', ...readdirSync(fork.file('sealed')).map((name) => `sealed/${name}`)]
        .filter((name) => !name.endsWith('.md'))
        .map((name) => [name, fork.read(name)]);

    /** The waves before the pods. A Service that leads to loopback stands in for the shipped one. */
    async function applyConfiguration() {
      const objects = fork
        .objects('infra/manifests')
        .filter(
          (it) => !isWebhookConfiguration(it) && it.kind !== 'Service' && !/coreos/.test(it.apiVersion),
        );
      const secrets = await Promise.all(fork.objects('sealed').map(key.unseal));
      await api.apply([...objects, ...secrets]);
    }
    function applyWebhooks() {
      const configurations = fork.objects('infra/manifests').filter(isWebhookConfiguration);
      for (const { clientConfig } of configurations.flatMap(({ webhooks }) => webhooks)) {
        clientConfig.service.port = Number(new URL(balancer.url).port);
      }
      return setWebhooks(api, configurations);
    }
    /** As the committed Deployment runs it, with the sealed certificate. */
    async function startReplica(bin) {
      const { data } = await api.call('GET', `/api/v1/namespaces/${OURS}/secrets/${OURS}-tls`);
      const { spec } = fork.objects('infra/manifests').find(({ kind }) => kind === 'Deployment')
        .spec.template;
      const replica = await startWebhook({
        bin,
        policy: fork.read('policy.yaml'),
        tls: { cert: atob(data['tls.crt']), key: atob(data['tls.key']) },
        args: spec.containers[0].args.filter((arg) => !/^(serve|--policy=|--port=)/.test(arg)),
        env: {
          KUBECONFIG: await api.accountKubeconfig(OURS, OURS),
          POD_NAMESPACE: OURS,
          POD_NAME: `replica-${replicas.length}`,
        },
      });
      replicas.push(replica);
      balancer.ports.push(replica.port);
      return replica;
    }

    async function forkLastRelease() {
      fork = await makeFork();
      await fork.git('fetch', '--quiet', '--depth=1', ROOT, LAST_RELEASE);
      await fork.git('reset', '--quiet', '--hard', LAST_RELEASE);
      fork.write('.git/info/exclude', 'node_modules\n');
      await succeed(process.execPath, ['--import', 'tsx', 'scripts/build.ts'], { cwd: fork.path });
      for (const name of ['dist', 'package.json'])
        cpSync(fork.file(name), released.file(name), { recursive: true });
      rmSync(fork.file('dist'), { recursive: true });
      // This checkout, with its uncommitted changes, becomes the next commit upstream.
      await fork.git('checkout', '--quiet', '-b', 'upstream');
      await fork.git(`--work-tree=${ROOT}`, 'add', '--all');
      await fork.git('commit', '--quiet', '--allow-empty', '--message=The new release');
      await fork.git('checkout', '--quiet', '--force', 'main');
    }

    beforeAll(async () => {
      const users = { alice: ['system:masters'], bob: ['system:masters'] };
      api = await startApiServer({ users, flags: ['--enable-aggregator-routing=false'] });
      [key, balancer] = await Promise.all([makeSealingKey(), startBalancer(), forkLastRelease()]);

      const old = (args, options) =>
        succeed(process.execPath, [oldBin, ...args], { cwd: fork.path, ...options });
      fork.write('policy.yaml', POLICY);
      fork.edit('infra/settings.yaml', (text) => `${text}monitoring: {}\n`);
      await old(['init', '--repo-url', REPO_URL, '--image', IMAGE, '--cert', key.certFile]);
      await old(['seal', 'acme-registry', '-', '--registry', 'registry.acme.example'], {
        input: atob(credentials('sealed')['.dockerconfigjson']),
      });
      const [alice, bob] = [await old(['enroll', 'alice']), await old(['enroll', 'bob'])];
      const codesIn = (text) => text.match(/(?<=^ {2})\w{4}(-\w{4}){3}$/gm);
      [secret, recoveryCodes] = [/secret=(\w+)/.exec(bob)[1], codesIn(bob)];
      await fork.commit('Install');
      stored = storedFiles();

      await api.createNamespaces('prod');
      await applyConfiguration();
      await api.call('POST', `/api/v1/namespaces/${OURS}/services`, {
        metadata: { name: OURS },
        spec: { type: 'ExternalName', externalName: '127.0.0.1' },
      });
      oldReplica = await startReplica(oldBin);
      await applyWebhooks();
      await old(['unlock'], { input: codesIn(alice)[0], env: { KUBECONFIG: api.kubeconfig('alice') } });
      expect((await write(recoveryCodes[0])).status).toBe(201);
      await untilCopied(api, 'acme-registry', 'sealed', ['prod']);
    }, 300_000);
    afterAll(async () => {
      await Promise.all(replicas.map((replica) => replica.stop()));
      await Promise.all([balancer?.stop(), api?.stop()]);
      for (const folder of [key, fork, released]) folder?.remove();
    });

    test('the merge conflicts only in what synth writes, and after synth the fork is safe to push', async () => {
      await fork.git('merge', '--no-edit', 'upstream').catch(async () => {
        const conflicts = (await fork.git('diff', '--name-only', '--diff-filter=U')).trim().split('\n');
        expect(conflicts.filter((name) => !/^(infra\/manifests|argocd)\//.test(name))).toEqual([]);
      });
      expect(fork.read('package.json')).toBe(readFileSync(`${ROOT}/package.json`, 'utf8'));
      await fork.synth();
      await fork.commit('Upgrade');
      expect((await fork.must(['verify'])).stdout).toContain('Safe to push.');
      expect(storedFiles()).toEqual(stored);
    });

    test('the old image does not start under the new manifests, so the webhook configurations wait for the new one', async () => {
      await expect(startReplica(oldBin)).rejects.toThrow('unknown option');
    });

    test('no request fails while it rolls out, and an open window stays open', async () => {
      const tally = await underLoad(api, MIX, 'An upgrade', async (more) => {
        await applyConfiguration();
        await more();
        await startReplica(BIN);
        balancer.ports.shift();
        await oldReplica.stop('SIGTERM');
        await more();
        await applyWebhooks();
      });
      expect(tally).toMatchObject(FLAWLESS);
      expect((await write(undefined, 'alice')).status).toBe(201);
    });

    test("the spent recovery code stays spent, and the enrolment's other codes work", async () => {
      expect((await write(recoveryCodes[0])).text).toContain('that recovery code has been used already');
      expect((await write(recoveryCodes[1])).warnings.join()).toContain('You have 8 left');
      expect((await write(totp(secret, stepNow()))).status).toBe(201);
    });

    test('the new leader takes over the copies of the pull secret', async () => {
      await putSource(api, 'acme-registry', 'changed');
      await untilCopied(api, 'acme-registry', 'changed', ['prod', 'default']);
    });

    test('the certificate that was sealed in advance can be promoted', async () => {
      const next = fork.read(`sealed/${OURS}-tls.yaml.next`);
      await fork.must(['rotate']);
      expect(fork.read(`sealed/${OURS}-tls.yaml`)).toBe(next);
    });
  });
});
