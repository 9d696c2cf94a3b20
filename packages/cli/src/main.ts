#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { AoicastError } from '@aoicast/base';
import { resolvePackageFile } from '@aoicast/signaling-server';
import { Command } from 'commander';
import { createBotsCommand } from './bots/command.ts';
import { createDemoCommand } from './demo.ts';
import { createKeepCommand } from './persistence/command.ts';
import { createServeCommand } from './serve.ts';
import { createSimCommand } from './sim/command.ts';

const { version } = JSON.parse(readFileSync(resolvePackageFile('package.json'), 'utf8')) as {
  version: string;
};

const program = new Command('aoicast')
  .description('Large multiplayer worlds for browser games, peer to peer over WebRTC')
  .version(version)
  .addCommand(createServeCommand())
  .addCommand(createDemoCommand())
  .addCommand(createBotsCommand())
  .addCommand(createKeepCommand())
  .addCommand(createSimCommand());

try {
  await program.parseAsync();
} catch (error) {
  // Any other error is a bug, and keeps its stack trace.
  if (!(error instanceof AoicastError)) throw error;
  program.error(`error: ${error.message}`);
}
