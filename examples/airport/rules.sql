-- By day a warden looks first, since a false alarm would close the terminal.  At night, or
-- when any answer is overdue, the full-scale alarm is raised.
SELECT deal.create_rule('first_phase', $$
  ON d: fire_detection ONCE PER (d.area)
  DO
    IF w: (SELECT name FROM warden WHERE area = d.area AND is_day(d.area, d.at)) THEN
      notify_warden(warden := w.name, area := d.area);
      a1: announce(message := w.name || ' to the control room');
      announce(message := w.name || ' to the control room') AFTER a1 + '5 s';
      WAIT '20 s'
        WHEN c: confirmation(warden = w.name) THEN
          r: reconnaissance(warden := w.name, area := d.area);
          WAIT '2 min'
            WHEN f: fire_report(area = d.area AND size = 'NONE') THEN reset_alarm(area := d.area);
            WHEN f: fire_report(area = d.area AND size = 'BIG') THEN full_scale_alarm(area := d.area);
            WHEN f: fire_report(area = d.area AND size = 'SMALL') THEN
              WAIT '5 min' AFTER r
                WHEN e: fire_extinguished(area = d.area) THEN reset_alarm(area := d.area);
                ELSE full_scale_alarm(area := d.area);
              END WAIT;
            ELSE full_scale_alarm(area := d.area);
          END WAIT;
        ELSE full_scale_alarm(area := d.area);
      END WAIT;
    ELSE
      full_scale_alarm(area := d.area);
    END IF;
$$);
