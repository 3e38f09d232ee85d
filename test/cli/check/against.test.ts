import { dump } from 'js-yaml';
import { summarize } from '../../../cli/changes/summary.ts';
import { podText, runCheck } from '../../rig/check.ts';
import { makeFork } from '../../rig/fork.ts';
import { workload } from '../../rig/objects.ts';
import { describeWith } from '../../rig/suite.ts';

describe('check --against a file', () => {
  const against = (before, after, images, ...args) => {
    const pods = Object.entries(images).map(([name, image]) => podText(image, name));
    const files = { 'old.yaml': before, 'policy.yaml': after, 'a.yaml': pods.join('---\n') };
    return runCheck(files, ['--against', 'old.yaml', ...args, 'a.yaml']);
  };
  const BEFORE = 'images: { allow: [gcr.io, quay.io, docker.io, mirror.example] }';
  const AFTER =
    'images: { allow: [gcr.io, ghcr.io, mirror.example], mirrors: { docker.io: mirror.example } }';
  const IMAGES = {
    same: 'gcr.io/x',
    bad: 'evil.example/x',
    dropped: 'quay.io/x',
    added: 'ghcr.io/x',
    moved: 'nginx',
  };

  test('shows what is newly denied, allowed or changed, and nothing else', async () => {
    const { code, stdout } = await against(BEFORE, AFTER, IMAGES);
    expect(code).toBe(1);
    expect(stdout.split('\n').filter(Boolean)).toEqual([
      expect.stringMatching(/^a.yaml:26: newly denied: Pod default\/dropped: .*\[untrusted-registry\]$/),
      expect.stringMatching(/^a.yaml:35: newly allowed: Pod default\/added: was denied: /),
      expect.stringMatching(/^a.yaml:37: changed: Pod default\/moved: /),
      expect.stringMatching(/^Allowed: /),
      'Checked 5 objects against old.yaml: 1 newly denied, 1 newly allowed, 1 changed.',
    ]);
  });

  test('with no manifests, still refuses a rule with a misspelt field', async () => {
    const policy = 'rules: { a: { kinds: [Pod], require: has(object.metadata.lables), message: No. } }';
    const result = await runCheck({ 'old.yaml': BEFORE, 'policy.yaml': policy }, ['--against', 'old.yaml']);
    expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining('Did you mean "labels"?') });
  });

  test('gives both verdicts in JSON, and the difference between what is stored', async () => {
    const { results } = JSON.parse((await against(BEFORE, AFTER, IMAGES, '-o', 'json', '--diff')).stdout);
    expect(results).toMatchObject([
      { name: 'dropped', verdictBefore: 'allowed', verdict: 'denied' },
      {
        name: 'added',
        verdictBefore: 'denied',
        verdict: 'allowed',
        resolvedFindings: [{ image: 'ghcr.io/x' }],
      },
      {
        name: 'moved',
        mutationChanged: true,
        diff: expect.stringContaining('+      image: mirror.example/'),
      },
    ]);
  });

  test.each([
    ['enforce', 'enforce', 0, /^Checked 1 object against old.yaml: 0 newly denied.\n$/],
    ['warn', 'enforce', 1, /^a.yaml:8: newly denied: [^\n]*\n\n/],
    ['enforce', 'warn', 0, /^a.yaml:8: newly warned: [^\n]*\n\n/],
  ])('from %s to %s, an old finding exits with %d', async (from, to, expected, output) => {
    const [before, after] = [from, to].map((mode) => `images: { mode: ${mode}, allow: [gcr.io] }`);
    const { code, stdout } = await against(before, after, { web: 'quay.io/x' });
    expect([code, stdout]).toEqual([expected, expect.stringMatching(output)]);
  });

  test("covers one's own rules, and says which policy has one that does not parse", async () => {
    const rules = (require) =>
      `rules: { names: { kinds: [Pod], require: "${require}", message: Rename it. } }`;
    const added = await against('{}', rules("object.metadata.name != 'web'"), { web: 'nginx', api: 'nginx' });
    expect([added.code, added.stdout]).toEqual([
      1,
      expect.stringContaining('against old.yaml: 1 newly denied.'),
    ]);
    const corrected = await against(rules("object.metadata.nam != 'web'"), '{}', { web: 'nginx' });
    expect([corrected.code, corrected.stdout]).toEqual([0, expect.stringContaining('1 newly allowed')]);
    const broken = await against(rules('1 +'), '{}', { web: 'nginx' });
    expect([broken.code, broken.stderr]).toEqual([
      2,
      expect.stringMatching(/^the earlier policy, from "old.yaml": rules/),
    ]);
  });

  test("sees a change to a workload's Pods, and none where the change is the same", async () => {
    const sidecar = (tag) =>
      `sidecars: { log: { selector: {}, containers: [{ name: log, image: 'gcr.io/log:${tag}' }] } }`;
    const run = async (tag) => {
      const files = {
        'old.yaml': sidecar(1),
        'policy.yaml': sidecar(tag),
        'a.yaml': dump(workload('Deployment', 'nginx')),
      };
      return (await runCheck(files, ['--against=old.yaml', '--diff', 'a.yaml'])).stdout;
    };
    expect(await run(2)).toMatch(/^- +image: gcr.io\/log:1\n\+ +image: gcr.io\/log:2$/m);
    expect(await run(1)).not.toContain('changed');
  });

  test.each([
    [['--against', 'nowhere', 'a.yaml'], 'neither a file nor a revision'],
    [['--against', 'a.yaml', 'a.yaml'], 'The earlier policy, from "a.yaml", does not load'],
    [['--against', 'policy.yaml', '--strict'], 'Name what to check'],
    [[], 'Name what to check'],
  ])('refuses %j', async (args, message) => {
    const result = await runCheck({ 'a.yaml': podText('nginx') }, args);
    expect(result).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
  });
});

describeWith(['git'], 'check --against a revision', () => {
  let fork;
  beforeAll(async () => {
    fork = await makeFork({ policy: 'images: { allow: [gcr.io] }\n' });
    fork.write('clusters/dev.yaml', 'policy: { images: { allow: [quay.io/acme] } }\n');
    for (const name of ['prod-eu', 'prod-us', 'old']) fork.write(`clusters/${name}.yaml`, 'policy: {}\n');
    await fork.commit();
    // Promotes the registry from dev to all.
    fork.write('policy.yaml', 'images: { allow: [gcr.io, quay.io/acme] }\n');
    fork.write('clusters/dev.yaml', 'policy: {}\n');
    await fork.git('rm', '--quiet', 'clusters/old.yaml');
    fork.write('clusters/lab.yaml', 'policy: {}\n');
    fork.write('a.yaml', `${podText('quay.io/acme/x')}---\n${podText('evil.example/x', 'bad')}`);
  });
  afterAll(() => fork?.remove());
  const check = async (...args) => (await fork.cli(['check', '--against', 'HEAD', ...args])).stdout;

  test("compares with that cluster's policy as it was merged then", async () => {
    expect(await check('--cluster=prod-eu', 'a.yaml')).toContain('0 newly denied, 1 newly allowed.');
    expect(await check('--cluster=dev', 'a.yaml')).toContain('0 newly denied.');
    expect(await check('--cluster=lab', 'a.yaml')).toContain('1 newly denied.');
  });

  test('shows a change of a trust root to the clusters that use it', async () => {
    const copy = await makeFork({ from: fork });
    const keyless = '[{ issuer: "https://issuer.example", subject: ci@acme.example }]';
    copy.write(
      'clusters/dev.yaml',
      `policy: { images: { signatures: [{ images: [gcr.io], trustRoot: own, keyless: ${keyless} }] } }`,
    );
    copy.write('sigstore/own/trusted_root.json', '1');
    await copy.commit();
    copy.write('sigstore/own/trusted_root.json', '2');
    const { stdout } = await copy.cli(['check', '--against', 'HEAD']).finally(copy.remove);
    expect(stdout).toMatch(
      /^Cluster dev: changed\n- sigstore\/own.*\n\+ sigstore\/own.*\n\nClusters lab, .*: no change/,
    );
  });

  test('with no path, says what changes for each cluster', async () => {
    expect((await check()).split('\n\n')).toEqual([
      'Cluster dev: no change',
      expect.stringMatching(
        /^Cluster lab: added to the fork\n\+ images.allow: \[gcr.io, quay.io\/acme\]\n\+ settings.image/,
      ),
      'Clusters prod-eu, prod-us: changed\n+ images.allow: quay.io/acme',
      'Cluster old: removed from the fork\n',
    ]);
    const copy = await makeFork({ from: fork });
    copy.write('clusters/lab.yaml', 'settings: { replicas: 3 }');
    const { stdout } = await copy.cli(['check', '--against', 'HEAD', '--cluster=lab']).finally(copy.remove);
    expect(stdout).toContain('+ settings.replicas: 3');
    expect(stdout).not.toMatch(/^- /m);
    expect(await check('--cluster=dev')).toBe('Cluster dev: no change\n');
  });
});

describe('the summary', () => {
  const linesFor = (before, after) => {
    const [old, present] = [before, after].map((policyText) => new Map([['a', { policyText }]]));
    return summarize(old, present).split('\n').slice(1, -1);
  };
  const sidecar = (fields) => `sidecars: { log: { containers: [{ name: log, ${fields} }] } }`;

  test.each([
    [
      'comments and order',
      'images: { allow: [a.io, b.io] }',
      '# Why\nimages: { allow: [b.io, a.io], mode: enforce }',
      [],
    ],
    [
      'a default that now applies',
      'images: { mode: warn }',
      'images: {}',
      ['- images.mode: warn', '+ images.mode: enforce'],
    ],
    [
      'what a first list drops',
      '{}',
      'exemptNamespaces: [argocd, cni]',
      ['- exemptNamespaces: kube-system', '+ exemptNamespaces: cni'],
    ],
    ['a section that is gone', 'images: { allow: [a.io] }', '{}', ['- images.allow: [a.io]']],
    [
      'an exception',
      'images: {}',
      'images: { exceptions: [{ image: a.io, until: 2027-06-30 }] }',
      ['+ images.exceptions: { image: a.io, until: 2027-06-30 }'],
    ],
    [
      'an item with a name',
      sidecar('image: a:1'),
      sidecar('image: a:2'),
      ['- sidecars.log.containers[log].image: a:1', '+ sidecars.log.containers[log].image: a:2'],
    ],
    [
      'the order of arguments',
      sidecar('args: [a, b]'),
      sidecar('args: [b, a]'),
      ['- sidecars.log.containers[log].args: [a, b]', '+ sidecars.log.containers[log].args: [b, a]'],
    ],
    [
      'the order of sidecars',
      'sidecars: { a: {}, b: {} }',
      'sidecars: { b: {}, a: {} }',
      ['! sidecars: in another order: b, a'],
    ],
    [
      'text that could leave its line',
      'images: {}',
      'images: { placeholders: ["a\\n```\\u202e"] }',
      ['+ images.placeholders: a ```\\u202e'],
    ],
  ])('%s', (_name, before, after, expected) => expect(linesFor(before, after)).toEqual(expected));

  test('tells two keys apart without printing them', () => {
    const signed = (key) =>
      dump({ images: { signatures: [{ publicKeys: [`-----BEGIN PUBLIC KEY-----\n${key}`] }] } });
    const [removed, added] = linesFor(signed('AAAA'), signed('BBBB'));
    expect(added).toMatch(/^\+ images.signatures: \{ publicKeys: \[\(PEM .* sha256 \w{12}\)\] \}$/);
    expect(added.slice(1)).not.toBe(removed.slice(1));
  });
});
