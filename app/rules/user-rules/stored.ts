/**
 * A manifest as the API server shows it to a rule: with its defaults, without the fields that it drops when they are
 * empty, and with quantities in canonical form. An object that came from the API server stays as it is.
 */
import { canonicalQuantity } from '../../evaluator/functions/quantities.ts';
import { Unknown } from '../../evaluator/values.ts';
import { builtInKind, type Kind } from '../../kubernetes/kinds.ts';
import { mapValues } from '../../values/map-values.ts';
import { isFields, type Fields } from '../objects.ts';
import { addDefaults, assign, child, type Draft } from './defaults.ts';

const words = (text: string): Set<string> => new Set(text.split(/\s+/));

/** Maps whose keys are the user's own. */
const FREE_MAPS = words(`labels annotations matchLabels nodeSelector data stringData binaryData parameters
  volumeAttributes openAPIV3Schema`);
const QUANTITY_MAPS = words('limits requests overhead hard capacity default defaultRequest max min');
/** Fields in which the API server cannot tell false, 0 or "" from an absent value. */
const DROPPED_IF_ZERO =
  words(`hostNetwork hostPID hostIPC readOnly stdin stdinOnce tty paused hostPort nodePort
  targetPort initialDelaySeconds minReadySeconds publishNotReadyAddresses name namespace value type host protocol
  subPath workingDir imagePullPolicy serviceAccountName priorityClassName nodeName clusterIP loadBalancerIP`);

const SET_BY_SERVER = Object.fromEntries(
  ['name', 'uid', 'creationTimestamp'].map((field) => [
    field,
    new Unknown(`the API server sets metadata.${field}`),
  ]),
);

/** `namespace` is empty for an object that is in none. */
export function asStored(object: Fields, kind: Kind, namespace: string): Fields {
  const isBuiltIn = builtInKind(kind) !== undefined;
  // A custom resource's defaults are in its CRD, which is not at hand.
  const draft = isBuiltIn ? copy(object) : { ...object, ...copy({ metadata: object.metadata }) };
  const metadata = child(draft, 'metadata');
  metadata.namespace = namespace || undefined;
  assign(metadata, SET_BY_SERVER);
  if (isBuiltIn) addDefaults(draft, kind);
  return draft;
}

function copy(fields: Fields): Draft {
  const draft: Draft = {};
  for (const [key, value] of Object.entries(fields)) {
    if (key !== '__proto__' && !isDropped(key, value)) draft[key] = copyValue(key, value);
  }
  return draft;
}

function copyValue(key: string, value: unknown): unknown {
  if (Array.isArray(value)) return value.map((item: unknown) => (isFields(item) ? copy(item) : item));
  if (!isFields(value)) return key === 'sizeLimit' ? quantity(value) : value;
  if (QUANTITY_MAPS.has(key)) return mapValues(value, quantity);
  return FREE_MAPS.has(key) ? mapValues(value, (item) => item ?? '') : copy(value);
}

function isDropped(key: string, value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0;
  if (isFields(value))
    return (FREE_MAPS.has(key) || QUANTITY_MAPS.has(key)) && Object.keys(value).length === 0;
  return value == null || (!value && DROPPED_IF_ZERO.has(key));
}

function quantity(value: unknown): unknown {
  return typeof value === 'string' || typeof value === 'number'
    ? canonicalQuantity(String(value).trim())
    : value;
}
