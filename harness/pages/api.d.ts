// What the server answers to each question. Times are RFC 3339, and spans are text such as "2m".

type Plot = import("uplot");
type PlotOptions = import("uplot").Options;
type PlotData = import("uplot").AlignedData;

type Flags = [name: string, value: string][];
type Standing = "met" | "inconclusive" | "broken";
type Answer = "yes" | "no" | "unknown";
type Paged<Row> = { total: number; page: number; pages: number; rows: Row[] };
type Shown = { low: number; estimate: number | null; high: number; text: string };
type Stretch = { from: string; to: string; status: string };
type Listing = { columns: string[]; rows: string[][]; total: number };

interface Line {
  status: string;
  reported: number;
  is_assumed: boolean;
  pages: Shown | null;
  false_daily: Shown | null;
  missed_daily: Shown | null;
  miss_rate: Shown | null;
}

interface Stop {
  dwell: string;
  standing: Standing | null;
  changes: number;
  delay: string | null;
  lines: Line[];
}

interface Choice {
  lookback: string;
  min_dwell: string;
  min_dwell_by_group: Record<string, string>;
  findings: { goal: string; standing: Standing }[];
}

interface Timeline {
  device: string;
  from: string;
  to: string;
  episodes: (Stretch & { outcome: string | null })[];
  readings: { status: string; right_ms: number[]; flaps_ms: number[] }[];
  outages: [string, string][];
  changes: (Stretch & { is_false: boolean })[];
}

interface SampledRun extends Stretch {
  key: string;
  device: string;
  colour: string;
  lasted: string;
  answer: Answer | null;
}

type Point = { at: number } & Record<"rate" | "asked" | "ack" | "visible" | "backlog", number | null>;
type TileName = "current" | "changes" | "levels" | "alerts" | "flapping" | "silent";

interface Replies {
  about: { name: string; summary: string; answers: string | null; flags: Flags; defaults: Flags; warnings: string[] };
  costs: {
    chosen: string;
    devices: number;
    statuses: [status: string, colour: string][];
    stops: Stop[];
    duplicates: number;
    copies: [leaked: number, lost: number] | null;
    is_lookback_untested: boolean;
    basis: string[];
    warnings: string[];
  };
  advice: {
    recommendation: {
      standing: Standing;
      headline: string;
      reason: string;
      pick: Choice | null;
      confirmation: Pick<Choice, "findings"> | null;
    } | null;
    advises_lookback: boolean;
    labels_needed: number | null;
  };
  devices: Paged<{ device: string; figures: (number | null)[] }>;
  lengths: { edges: string[]; statuses: { status: string; colour: string; runs: number[] }[] };
  runs: Paged<{ device: string; from: string; to: string; lasted: string; is_real: boolean | null }>;
  timeline: {
    whole: [string, string];
    colours: [status: string, colour: string][];
    values: [sensor: string, points: [offset_ms: number, value: number][]][];
    events: Listing;
    timeline: Timeline;
  };
  labels: { statuses: string[]; runs: SampledRun[] };
  export: { file: string; text: string };
  live: {
    title: string;
    report: string | null;
    journal: {
      activity: string;
      done: number;
      rows_acked: number;
      errors: number;
      points: Point[];
      events: [second: number, text: string][];
      layers: string[][];
      agents: string[][];
    };
  };
  tiles: {
    title: string;
    now: string | null;
    statuses: { status: string; devices: number; colour: string }[];
    tiles: Record<TileName, Listing & { refusal: string | null }>;
  };
}
