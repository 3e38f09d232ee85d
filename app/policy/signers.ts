/** A keyless signer: the OIDC issuer that vouched for someone, and the subject that it vouched for. */
import * as z from 'zod';
import { matchesGlob } from './namespaces.ts';

export interface Signer {
  readonly issuer: string;
  /** In a policy, each `*` stands for any run of characters. */
  readonly subject: string;
}

/** CI services where anyone can open an account, and what their subjects have in front of the account's name. */
const PUBLIC_CI: readonly (readonly [issuer: RegExp, prefix: string])[] = [
  [/^token\.actions\.githubusercontent\.com$/, 'https://github.com/'],
  [/^gitlab\.com$/, 'https://gitlab.com/'],
  [/^agent\.buildkite\.com$/, 'https://buildkite.com/'],
  [/^oidc\.circleci\.com$/, 'https://circleci.com/api/v2/projects/'],
  [/^oidc\.codefresh\.io$/, 'https://g.codefresh.io/'],
  [/^([a-z]+-)?oidc\.buddyusercontent\.com$/, 'https://app.buddy.works/'],
  [/^issuer\.enforce\.dev$/, 'https://issuer.enforce.dev/'],
];

/** Issuers where anyone can open an account, and whose subjects are email addresses. */
const PUBLIC_LOGINS = [
  'accounts.google.com',
  'github.com',
  'issuer.hello.coop',
  'login.microsoftonline.com',
  'oauth2.sigstore.dev',
  'sigstore.verify.ibm.com',
  'www.kaggle.com',
];

/** The large domains in which anyone can get an address. */
const SHARED_DOMAINS =
  /^((gmail|googlemail|outlook|hotmail|live|yahoo|icloud|protonmail|users\.noreply\.github)\.com|proton\.me|(appspot|cloudbuild|developer)\.gserviceaccount\.com)$/i;

/** An issuer must match exactly. These never end in a slash, so one that a browser's address bar added is dropped. */
const ISSUERS_WITHOUT_SLASH = ['token.actions.githubusercontent.com', 'gitlab.com', 'accounts.google.com'];

const ISSUER =
  'must be the exact URL of an OIDC issuer, such as https://token.actions.githubusercontent.com.';

export const keylessSigner = z
  .strictObject({
    issuer: z
      .string()
      .trim()
      .refine((text) => /^https?:\/\/[^\s*]+$/.test(text) && URL.canParse(text), ISSUER)
      .describe('The OIDC issuer, such as https://token.actions.githubusercontent.com.'),
    subject: z
      .string()
      .trim()
      .min(1)
      .describe(
        "The whole of the certificate's identity: a workflow's URL or an email address. `*` matches any text.",
      ),
  })
  .transform((signer, context): Signer => {
    const message = looksLikeRegex(signer.subject)
      ? 'looks like a regular expression. Write plain text, with "*" for any run of characters.'
      : whyTooWide(signer);
    if (message) context.addIssue({ code: 'custom', path: ['subject'], message });
    const { hostname, origin } = new URL(signer.issuer);
    if (signer.issuer === `${origin}/` && ISSUERS_WITHOUT_SLASH.includes(hostname))
      return { ...signer, issuer: origin };
    return signer;
  });

export function matchesSigner(wanted: Signer, { issuer, subject }: Signer): boolean {
  if (wanted.issuer !== issuer) return false;
  return wanted.subject.includes('*') ? matchesGlob(wanted.subject, subject) : wanted.subject === subject;
}

/** `refs/tags/v1.*` is a fine pattern, but whoever writes `acme/.*` means cosign's `--certificate-identity-regexp`. */
function looksLikeRegex(subject: string): boolean {
  return /^\^|\$$|\\|(^|[/@])\.[*+]/.test(subject);
}

/** A stranger can register `acme-2` or `notacme.com`, so no `*` may touch the name of the account or the domain. */
function whyTooWide({ issuer, subject }: Signer): string | undefined {
  if (!subject.includes('*')) return undefined;
  const { hostname } = new URL(issuer);
  const danger = `would trust strangers, because anyone can get an account with ${hostname}.`;

  const prefix = PUBLIC_CI.find(([host]) => host.test(hostname))?.[1];
  if (prefix !== undefined) {
    const namesAccount = subject.startsWith(prefix) && /^[^*/]+\//.test(subject.slice(prefix.length));
    return namesAccount ? undefined : `${danger} Name yours before the first "*", as in ${prefix}acme/*.`;
  }
  if (!PUBLIC_LOGINS.includes(hostname)) return undefined;
  const domain = /@([^*@]+)$/.exec(subject)?.[1];
  return domain !== undefined && !SHARED_DOMAINS.test(domain)
    ? undefined
    : `${danger} End it with a domain that is yours, as in *@acme.com, or list whole addresses.`;
}
