/** When a namespace's labels cannot be read, what an entry of `images.signatures` needs them for has that entry's mode. */
import { DIGEST, pod, verdictOn } from '../../rig/objects.ts';
import { PUBLIC_KEY, policyOf, unsignedRegistry } from '../registry/fixtures.ts';

const BY_LABEL = ['tier=dev'];
const EXCEPTION = { exceptions: [{ image: 'ghcr.io/acme', namespaces: BY_LABEL, skipSignatures: true }] };
const DENY = { namespaces: { 'tier=prod': { deny: ['ghcr.io/acme'] } } };
const IMAGES = ['ghcr.io/acme/web:1', `ghcr.io/acme/web@${DIGEST}`];

async function findingsOn(image, entryMode, images) {
  const signatures = [{ images: ['ghcr.io/acme'], mode: entryMode, publicKeys: [PUBLIC_KEY] }];
  const context = { registry: unsignedRegistry(), labelsOf: () => Promise.reject(new Error('timed out')) };
  return (await verdictOn(policyOf({ allow: ['ghcr.io'], signatures, ...images }), pod(image), {}, context))
    .findings;
}

describe.each(IMAGES)('%s', (image) => {
  test.each([
    ['warn', EXCEPTION],
    ['audit', EXCEPTION],
    ['warn', { leaveAsWritten: { namespaces: BY_LABEL } }],
    ['warn', { namespaces: { 'tier=dev': { mode: 'audit' } } }],
  ])('is not denied by an entry in %s mode, with %j', async (mode, images) => {
    const modes = (await findingsOn(image, mode, images)).map((finding) => finding.mode);
    expect(modes).toContain(mode);
    expect(modes).not.toContain('enforce');
  });

  test.each([
    { mode: 'enforce', ...EXCEPTION },
    { mode: 'warn', ...EXCEPTION },
    { mode: 'warn', ...DENY },
  ])('is denied with the cause by an entry that enforces, with %j', async (images) => {
    expect(await findingsOn(image, 'enforce', images)).toContainEqual(
      expect.objectContaining({
        mode: 'enforce',
        message: expect.stringContaining('the labels of namespace default cannot be read: timed out'),
      }),
    );
  });
});
