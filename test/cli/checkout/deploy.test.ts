/** What init and rotate leave in Git, applied to a real API server. */
import { X509Certificate } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { startApiServer } from '../../rig/api-server.ts';
import { IMAGE, REPO_URL, makeFork, makeSealingKey } from '../../rig/fork.ts';
import { isWebhookConfiguration, setWebhooks, synthesize } from '../../rig/manifests.ts';
import { collectionOf, pod } from '../../rig/objects.ts';
import { eventually } from '../../rig/processes.ts';
import {
  CONTROLLER,
  cannotActAsPod,
  installCrds,
  startSealedSecrets,
  withoutCrds,
} from '../../rig/sealed-secrets.ts';
import { CLUSTER_TOOLS, describeUnless, describeWith } from '../../rig/suite.ts';
import { missingTools } from '../../rig/tools.ts';
import { startWebhook } from '../../rig/webhook.ts';
import { EVERYTHING } from './everything.ts';

const TLS = 'sealed/admission-registry-tls.yaml';
const SECRETS = '/api/v1/namespaces/admission-registry/secrets';

function trusts(fork, { tls }) {
  const bundle = fork.read('sealed/ca-bundle.pem').split(/(?=-----BEGIN)/);
  return bundle.some((pem) => new X509Certificate(tls.cert).verify(new X509Certificate(pem).publicKey));
}

describeWith([...CLUSTER_TOOLS, 'kubeseal'], 'a fork and its cluster', () => {
  let api, key, fork, refused, changedByRefusal;
  const commits = {};

  /** Commits, and starts a webhook that serves the commit's sealed pair. */
  async function commit(name) {
    await fork.commit(name);
    const [sealed] = fork.objects(TLS);
    const { data } = await key.unseal(sealed);
    const tls = { cert: atob(data['tls.crt']), key: atob(data['tls.key']) };
    const webhook = await startWebhook({ policy: fork.read('policy.yaml'), tls });
    commits[name] = { sealed, data, webhook, objects: fork.objects('infra/manifests') };
  }

  /** The API server's answer to a bad pod, with one commit's Secret and another's webhook configurations. */
  async function answer(served, trusted) {
    const configurations = structuredClone(commits[trusted].objects.filter(isWebhookConfiguration));
    for (const { clientConfig } of configurations.flatMap(({ webhooks }) => webhooks)) {
      clientConfig.service.port = commits[served].webhook.port;
    }
    await setWebhooks(api, configurations);
    const body = pod('quay.io/x/y');
    return (await api.request('POST', `${collectionOf(body)}?dryRun=All`, { body })).text;
  }

  beforeAll(async () => {
    const flags = ['--enable-aggregator-routing=false'];
    [api, key, fork] = await Promise.all([startApiServer({ flags }), makeSealingKey(), makeFork()]);
    await api.createNamespaces('admission-registry', 'argocd', 'network');
    // The API server follows this to loopback, and still checks the certificate against the Service's name.
    await api.call('POST', '/api/v1/namespaces/admission-registry/services', {
      metadata: { name: 'admission-registry' },
      spec: { type: 'ExternalName', externalName: '127.0.0.1' },
    });
    await api.call('POST', '/api/v1/namespaces/network/pods', pod('quay.io/vendor/network-plugin:1'));

    const [args, env] = [['--cert', key.certFile], { KUBECONFIG: api.kubeconfig() }];
    refused = await fork.cli(['init', '--repo-url', REPO_URL, '--image', IMAGE, ...args], { env });
    changedByRefusal = await fork.git('status', '--porcelain');
    await fork.init([...args, '--enforce'], { env });
    await commit('init');
    for (const [name, ...flags] of [['first'], ['second'], ['leaked', '--leaked']]) {
      await fork.must(['rotate', ...flags]);
      await commit(name);
    }
  });
  afterAll(async () => {
    await Promise.all(Object.values(commits).map(({ webhook }) => webhook.stop()));
    await api?.stop();
    [key, fork].forEach((it) => it?.remove());
  });

  test('init leaves no policy that would deny what runs, unless it is told to', () => {
    expect(refused).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('quay.io/vendor/network-plugin'),
    });
    expect(changedByRefusal).toBe('');
  });

  // A revert passes through the same four states as its commit.
  test.each([
    ['init', 'init'],
    ['init', 'first'],
    ['first', 'init'],
    ['first', 'first'],
    ['first', 'second'],
    ['second', 'first'],
    ['second', 'second'],
    ['leaked', 'second'],
    ['leaked', 'leaked'],
  ])('the pair of %s is accepted under the bundle of %s', async (served, trusted) => {
    expect(await answer(served, trusted)).toContain('untrusted');
  });

  test.each([
    ['init', 'second'],
    ['first', 'leaked'],
    ['second', 'leaked'],
  ])('the pair of %s is refused under the bundle of %s', async (served, trusted) => {
    expect(await answer(served, trusted)).toContain('certificate signed by unknown authority');
  });

  test('each rotation serves a new key, and only a leak restarts the pods', () => {
    const all = Object.values(commits);
    expect(new Set(all.map(({ data }) => data['tls.key'])).size).toBe(4);
    const [init, first, second, leaked] = all.map(({ objects }) =>
      objects.find(({ kind }) => kind === 'Deployment'),
    );
    expect([first, second]).toEqual([init, init]);
    expect(leaked.spec.template).not.toEqual(init.spec.template);
  });

  test('a revert is a consistent commit, and a leak after it retires the key that it took back', async () => {
    const reverted = await makeFork({ from: fork });
    try {
      await reverted.git('reset', '--hard', 'HEAD~');
      await reverted.git('revert', '--no-edit', 'HEAD');
      expect(reverted.objects(TLS)).toEqual([commits.first.sealed]);
      expect((await reverted.must(['verify'])).stdout).toBe('Safe to push.\n');

      await reverted.must(['rotate', '--leaked']);
      const trusted = [commits.first, commits.second].map(({ webhook }) => trusts(reverted, webhook));
      expect(trusted).toEqual([false, false]);
    } finally {
      reverted.remove();
    }
  });

  test('two rotations cannot share a push', async () => {
    await fork.git('branch', 'pushed', 'HEAD~');
    await fork.git('branch', '--set-upstream-to=pushed');
    // The unpushed commit is that of `rotate --leaked`, during which no call fails.
    expect((await fork.must(['verify'])).stdout).toBe('Safe to push.\n');
    expect(await fork.cli(['rotate'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('is not pushed yet'),
    });
    expect((await fork.must(['rotate', '--within', '90'])).stdout).toContain('Nothing to rotate');
    expect(await fork.git('status', '--porcelain')).toBe('');
  });

  test("nor a pull request, and after a leak it says that the cluster's trust is behind", async () => {
    const topic = await makeFork({ from: fork });
    try {
      await topic.git('update-ref', 'refs/remotes/origin/main', 'HEAD~');
      await topic.git('symbolic-ref', 'refs/remotes/origin/HEAD', 'refs/remotes/origin/main');
      await topic.git('switch', '--create', 'topic', '--no-track');
      expect((await topic.cli(['rotate'])).stderr).toContain('is not pushed yet');
      expect((await topic.must(['rotate', '--leaked'])).stdout).toContain('not trusted in advance');
    } finally {
      topic.remove();
    }
  });

  describeUnless(withoutCrds, 'with the real CRDs', () => {
    beforeAll(async () => {
      await setWebhooks(api, []);
      await api.call('DELETE', '/api/v1/namespaces/admission-registry/services/admission-registry');
      await api.createNamespaces('admission-registry-secrets');
      await installCrds(api, 'argocd-application', 'argocd-appproject', 'sealedsecret');
    });
    const strictly = (args, input) =>
      api.kubectl(['apply', '--server-side', '--dry-run=server', '--validate=strict', ...args], { input });

    test('every manifest passes strict validation', async () => {
      const plugin = ['plugins', 'credentials.template', 'secret-reader'].map(
        (name) => `argocd/vault-plugin/${name}.yaml`,
      );
      const paths = ['infra/manifests', 'argocd', 'sealed', `${TLS}.next`, ...plugin];
      const { code, stdout, stderr } = await strictly(
        paths.flatMap((path) => ['--filename', fork.file(path)]),
      );
      expect(code === 0 || stderr).toBe(true);
      expect(stdout.trim().split('\n')).toHaveLength(paths.flatMap(fork.objects).length);

      const misspelt = fork.read('argocd/root.yaml').replace('selfHeal', 'selfheal');
      expect((await strictly(['--filename', '-'], misspelt)).stderr).toContain('selfheal');
    });

    test('so do those of every feature and platform', async () => {
      const settings = {
        hostNetwork: true,
        port: 9443,
        apiServerCidrs: ['10.0.0.0/28'],
        imagePullSecrets: ['own'],
      };
      const items = synthesize(EVERYTHING.policy, settings).objects;
      const result = await strictly(
        ['--filename', '-'],
        JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
      );
      expect(result.code === 0 || result.stderr).toBe(true);
    });

    describeUnless(
      missingTools([CONTROLLER]) ?? cannotActAsPod(),
      'the real Sealed Secrets controller',
      () => {
        let controller;
        const becomes = async (sealed, check) => {
          await api.apply([sealed]);
          await eventually(async () => check(await api.call('GET', `${SECRETS}/${sealed.metadata.name}`)));
        };
        afterEach(() => controller?.stop());

        test('opens each rotation, a revert and a pull secret', async () => {
          controller = await startSealedSecrets(api, key);
          for (const { sealed, data } of [commits.init, commits.first, commits.init]) {
            await becomes(sealed, (secret) =>
              expect(secret).toMatchObject({ type: 'kubernetes.io/tls', data }),
            );
          }
          const input = JSON.stringify({ auths: { 'gcr.io': { auth: btoa('ci:x') } } });
          await fork.must(['seal', 'acme'], { input });
          await becomes(fork.objects('sealed/acme.yaml')[0], (secret) => {
            expect(secret.data).toEqual({ '.dockerconfigjson': btoa(input) });
            expect(secret.metadata.ownerReferences).toMatchObject([{ kind: 'SealedSecret', name: 'acme' }]);
          });
        });

        test('takes over a Secret that the plugin made, after a change of source', async () => {
          const [before, args] = [
            await makeFork({ settings: { secretSource: 'kubernetes-secret' } }),
            ['seal', 'moved', '--from-file', 'a=-'],
          ];
          await before.must(args, { input: 'old', env: { KUBECONFIG: api.kubeconfig() } });
          await api.apply([{ ...before.objects('sealed/moved.yaml')[0], data: { a: btoa('old') } }]);
          before.remove();

          controller = await startSealedSecrets(api, key);
          await fork.must(args, { input: 'new' });
          const isNew = ({ data }) => expect(data).toEqual({ a: btoa('new') });
          await becomes(fork.objects('sealed/moved.yaml')[0], isNew);
          // As Argo CD prunes the Secret that Git no longer holds.
          await api.call('DELETE', `${SECRETS}/moved`);
          await eventually(async () => isNew(await api.call('GET', `${SECRETS}/moved`)));
        });

        test('opens a fresh pair once its key was lost', async () => {
          await api.call('DELETE', '/api/v1/namespaces/kube-system/secrets');
          controller = await startSealedSecrets(api);
          writeFileSync(api.folder.file('new.pem'), controller.cert);
          await fork.must(['rotate', '--fresh', '--cert', api.folder.file('new.pem')]);
          expect(fork.read('sealed/sealing-cert.pem')).toBe(controller.cert);

          const [sealed] = fork.objects(TLS);
          const certificate = sealed.metadata.annotations['io.ydzs.admission-registry/certificate'];
          await becomes(sealed, ({ data }) => expect(atob(data['tls.crt'])).toBe(certificate));
          expect(trusts(fork, commits.leaked.webhook)).toBe(true);
        });
      },
    );
  });
});
