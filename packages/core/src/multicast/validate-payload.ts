import { decodePayload } from '@aoicast/base';
import type { PeerContext } from '../runtime/peer-context.ts';

/** The event types that the SDK raises itself. No peer may send one. */
export const RESERVED_TYPES: readonly string[] = ['enter', 'move', 'state', 'leave', 'gap'];

/** Decodes a remote event or request, and passes it to the game's `validate`. A failure is counted as a drop. */
export function decodeAndValidatePayload(
  context: PeerContext,
  type: string,
  payload: Uint8Array,
): { data: unknown } | undefined {
  if (RESERVED_TYPES.includes(type)) return void context.meter.drop('malformed');
  const decoded = context.meter.decode(decodePayload, payload);
  return decoded && runValidator(context, type, decoded.data) ? decoded : undefined;
}

export function runValidator(
  { settings, meter, platform }: PeerContext,
  type: string,
  data: unknown,
): boolean {
  try {
    if (!settings.validate || settings.validate(type, data)) return true;
  } catch (error) {
    platform.reportError(error);
  }
  meter.drop('invalid');
  return false;
}
