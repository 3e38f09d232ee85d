import { podText, runCheck } from '../../rig/check.ts';

describe('check with a rule', () => {
  const run = (require) =>
    runCheck(
      {
        'policy.yaml': `rules:\n  tags:\n    kinds: [Pod]\n    message: Name a version.\n    require: ${require}\n`,
        'pod.yaml': podText('nginx'),
      },
      ['pod.yaml'],
    );

  test('names the rule, at the line of what it reads', async () => {
    const { code, stdout } = await run("containers.all(c, c.imagePullPolicy == 'IfNotPresent')");
    expect(stdout).toMatch(/pod\.yaml:6.*tags: Name a version\. \[broken-rule\]/s);
    expect(code).toBe(1);
  });

  test('says why a rule on oldObject fails', async () => {
    const { stdout } = await run('oldObject.spec.nodeName == object.spec.nodeName');
    expect(stdout).toContain('On a create, oldObject is null.) [rule-error]');
  });

  test("names a Service's namespace, also where the manifest has none", async () => {
    const files = {
      'policy.yaml': 'rules: { none: { kinds: [Service], require: false, message: No. } }',
      'web.yaml': '{ apiVersion: v1, kind: Service, metadata: { name: web } }',
    };
    expect((await runCheck(files, ['-n', 'shop', 'web.yaml'])).stdout).toContain(
      'Service shop/web: none: No.',
    );
  });

  test('refuses a misspelt field, at its line', async () => {
    expect(await run("object.spec.nodename == 'a'")).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/^policy.yaml:5: rules.tags.require reads .* Did you mean "nodeName"\?/),
    });
  });

  test('refuses a rule that synth refuses', async () => {
    expect(await run('size(containers)')).toMatchObject({
      code: 2,
      stderr: 'policy.yaml:5: rules.tags.require must be a Boolean, but its type is int.\n',
    });
  });
});
