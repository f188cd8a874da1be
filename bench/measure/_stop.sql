SELECT extract(epoch FROM clock_timestamp() - :'started') AS seconds \gset
