/**
 * A person's Secret, which Git owns, and the ConfigMap of the same name, which only we write. They are read on
 * demand and never watched, so a function that has been frozen decides as any replica does.
 */
import type { V1ConfigMap } from '@kubernetes/client-node';
import type * as z from 'zod';
import { PREFIX } from '../../kubernetes/names.ts';
import { enrolmentName } from '../../policy/two-step.ts';
import { ENROLMENT_KEY, enrolmentSchema, keyedHash } from '../../rules/two-step/enrolment.ts';
import { ledgerSchema, type Account, type LedgerUpdate } from '../../rules/two-step/ledger.ts';
import { readJson } from '../../values/json.ts';
import { CoreV1Api, connect, hasCode, readWithRetry, type Cluster } from '../api/client.ts';

export interface Loaded extends Account {
  /** Each enrolment has a ledger of its own, so that reverting to an old one revives none of its codes. */
  readonly key: string;
  readonly map?: V1ConfigMap;
}

export class Store {
  #cluster?: Cluster;

  constructor(readonly namespace: string) {}

  /** Nothing if the user is not enrolled. */
  async load(user: string, signal: AbortSignal): Promise<Loaded | undefined> {
    const name = enrolmentName(user);
    const [secret, map] = await Promise.all([
      readWithRetry(
        () => this.#api(signal).readNamespacedSecret({ name, namespace: this.namespace }),
        signal,
      ),
      this.#readLedger(name, signal),
    ]);
    if (!secret) return undefined;
    const text = Buffer.from(secret.data?.[ENROLMENT_KEY] ?? '', 'base64').toString();
    const enrolment = parse(enrolmentSchema, text, `Secret ${name}`);
    if (enrolment.user !== user) return undefined;
    const key = `${keyedHash(enrolment, 'ledger')}.json`;
    const ledger = parse(ledgerSchema, map?.data?.[key] ?? '{"version":1}', `ConfigMap ${name}`);
    return { enrolment, ledger, key, map };
  }

  /** Whether the ledger is still as it was loaded. It does not look at the enrolment. */
  async isUnchanged({ enrolment, map }: Loaded, signal: AbortSignal): Promise<boolean> {
    const current = await this.#readLedger(enrolmentName(enrolment.user), signal);
    return current?.metadata?.resourceVersion === map?.metadata?.resourceVersion;
  }

  /** Compare-and-swap. After a conflict it reads and decides again, until `signal` is aborted. */
  async update<Answer>(
    user: string,
    signal: AbortSignal,
    decide: (account: Account) => LedgerUpdate<Answer>,
  ): Promise<LedgerUpdate<Answer> | undefined> {
    const name = enrolmentName(user);
    for (;;) {
      const loaded = await this.load(user, signal);
      if (!loaded) return undefined;
      const entry = decide(loaded);
      if (!entry.ledger) return entry;

      const { key, map } = loaded;
      const metadata = map?.metadata ?? { name, labels: { [`${PREFIX}two-step`]: 'state' } };
      const body = { metadata, data: { ...map?.data, [key]: JSON.stringify(entry.ledger) } };
      const { namespace } = this;
      try {
        if (map) await this.#api(signal).replaceNamespacedConfigMap({ name, namespace, body });
        else await this.#api(signal).createNamespacedConfigMap({ namespace, body });
        return entry;
      } catch (error) {
        if (!hasCode(error, 409)) throw error;
      }
    }
  }

  #readLedger(name: string, signal: AbortSignal): Promise<V1ConfigMap | undefined> {
    return readWithRetry(
      () => this.#api(signal).readNamespacedConfigMap({ name, namespace: this.namespace }),
      signal,
    );
  }

  /** Connects on first use, so that without a kubeconfig only two-step fails, and not the rest of the policy. */
  #api(signal: AbortSignal): CoreV1Api {
    return (this.#cluster ??= connect()).api(CoreV1Api, { signal });
  }
}

function parse<Value>(schema: z.ZodType<Value>, text: string, source: string): Value {
  const value = readJson(schema, text);
  if (value === undefined) throw new Error(`the ${source} is not in a format that this version reads`);
  return value;
}
