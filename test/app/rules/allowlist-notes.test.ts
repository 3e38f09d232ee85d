import { parsePolicy } from '../../../app/policy/policy.ts';
import { allowlistNotes } from '../../../app/rules/allowlist-notes.ts';

const SIGNER = {
  issuer: 'https://token.actions.githubusercontent.com',
  subject: 'https://github.com/acme/*',
};
const signed = (...images) => ({ signatures: [{ images, keyless: [SIGNER] }] });
const policyWith = (images) =>
  parsePolicy(JSON.stringify({ images: { allow: ['ghcr.io/acme'], ...images } }));
const byTeam = (label) => ({ namespaces: { 'team=*': { allow: [`ghcr.io/acme/{labels.${label}}`] } } });

test.each([
  [
    signed('ghcr.io/acme', 'ghcr.io/acne'),
    'images.signatures has ghcr.io/acne, which covers no allowed image',
  ],
  [{ ...signed('ghcr.io/acne'), exceptions: [{ image: '*', groups: ['oncall'] }] }, 'has ghcr.io/acne'],
  [
    { mirrors: { 'hub.docker.com': 'ghcr.io/acme/hub' } },
    'does not cover names such as nginx. Write docker.io.',
  ],
  [byTeam('taem'), 'reads the label taem. Did you mean team?'],
])('synth points out the slip in %j', (images, note) => {
  expect(allowlistNotes(policyWith(images))).toEqual([expect.stringContaining(note)]);
});

test.each([
  signed('ghcr.io', 'ghcr.io/acme/web'),
  { ...signed('docker.io/acme'), mirrors: { 'docker.io': 'ghcr.io/acme/hub' } },
  { ...signed('quay.io/vendor'), namespaces: { ops: { allow: ['quay.io/vendor'] } } },
  { mirrors: { 'docker.io': 'ghcr.io/acme/hub', 'registry-1.docker.io': 'ghcr.io/acme/hub' } },
  byTeam('team'),
  byTeam('project'),
])('and says nothing about %j', (images) => {
  expect(allowlistNotes(policyWith(images))).toEqual([]);
});

test.each([
  [`${SIGNER.issuer}/`, SIGNER.issuer],
  ['https://acme.auth.example/', 'https://acme.auth.example/'],
])('the issuer %s is read as %s', (issuer, expected) => {
  const { images } = policyWith({ signatures: [{ images: ['ghcr.io'], keyless: [{ ...SIGNER, issuer }] }] });
  expect(images.signatures[0].keyless[0].issuer).toBe(expected);
});
